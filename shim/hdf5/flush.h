/* Flushes, and the commits that follow them. */
#pragma once

#include "shim/hdf5/library.h"

/* A number to take before a flush. */
uint64_t ft_flush_writes(void);

/* Commits the file of OBJECT, which the calling thread has just flushed. */
void ft_flush_by_program(struct ft_hdf5 *library, ft_hid object, uint64_t writes_before);

/* Whether LIBRARY has a file that a healthy job can bear to have flushed, and that was last
 * flushed before this time. */
bool ft_flush_is_due(struct ft_hdf5 *library, int64_t before);

/* Flushes those files. Unless LIBRARY is thread-safe, the caller has stopped its one user and
 * holds ft_hdf5_newcomers. */
void ft_flush_healthy(struct ft_hdf5 *library, int64_t before);

/* Flushes every file after a failure, with every thread stopped. If the job MAY_GO_ON, files that
 * a flush could spoil later are left out. */
void ft_flush_last(bool may_go_on);

/* Waits for a flush in progress, and allows no more: HDF5 is about to shut down. */
void ft_flush_end_periodic(void);
