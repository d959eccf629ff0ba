/* Open MPI has a named semaphore for each base name of a file, which all jobs on a host share. A
 * rank that is killed while it holds one leaves it held, and every later opening waits for ever. */
#pragma once

/* Call before MPI_File_open, on the first rank. No other can reach the semaphore before it. */
void ft_semaphore_drop_if_stale(const char *path);
