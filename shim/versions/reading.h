/* The shim's own descriptors of the program's files. To close any descriptor of a file is to give
 * up all of the process's record locks on it, so one of a locked file stays open until it is not.
 */
#pragma once

#include <stdbool.h>

/* Opens NAME for reading, with more FLAGS. It fails while too many wait to be closed. */
int ft_reading_open(int directory, const char *name, int flags);
void ft_reading_close(int fd);

/* Closes those whose files are no longer locked. Call when the program has closed a descriptor. */
void ft_reading_catch_up(void);

/* Whether anyone has a record lock on FD's file. */
bool ft_reading_is_locked(int fd);
