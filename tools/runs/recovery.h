/* Finishing the rescue of a dead run. These log or print what they did, and return whether all is
 * well. */
#pragma once

#include <stdbool.h>

bool ft_recover_run(const char *folder, bool to_stdout);

/* Only this host's part, whatever has become of the others. */
bool ft_recover_host(const char *folder, bool to_stdout);

/* What is left of the run on this host: nothing, only its guardian, or ranks too. */
enum ft_presence { FT_RUN_IS_GONE, FT_RUN_IS_RESCUING, FT_RUN_IS_HERE };
enum ft_presence ft_recover_presence(const char *folder);
