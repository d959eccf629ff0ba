/* Asking Python for its exception on the way into MPI_Abort. That runs the program's code and waits
 * for its other threads, so the sentinel ends the rank if it takes too long. */
#pragma once

#include <stdbool.h>

void ft_aborting_ask_python(int code);

/* For the sentinel: declares the abort once it is overdue. Returns whether Python is being asked.
 */
bool ft_aborting_watch(void);
