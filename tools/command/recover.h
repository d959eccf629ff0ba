#pragma once

#include <stdbool.h>

/* Finishes the rescue of the run in FOLDER, if it is dead, and logs or prints what it did. Returns
 * whether all is well. */
bool ft_recover_run(const char *folder, bool to_stdout);
