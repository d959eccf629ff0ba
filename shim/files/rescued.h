/* A file that an earlier job's rescue is at work on is not opened until that has finished. None of
 * this needs the lock of file.h. */
#pragma once

#include <sys/types.h>

/* As open, but it waits for such a rescue. */
int ft_rescued_open(const char *path, int flags, mode_t mode);
/* Only waits, for a file that MPI is about to open. */
void ft_rescued_await(const char *path);
