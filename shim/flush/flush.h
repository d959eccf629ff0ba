/* ftshim's flushes, and the commits that follow them and the program's. */
#pragma once

#include "shim/hdf5/library.h"
#include "store/segment.h"

/* The descriptor of OBJECT's file, or -1. For a SWMR file, *SWMR_LENGTH is what HDF5 has allocated
 * of it; for others it is 0. */
int ft_flush_locate(struct ft_hdf5 *library, ft_hid object, uint64_t *swmr_length);

/* The same for a classic netCDF file that has no other opening, and no other file's name. */
int ft_flush_locate_classic(const struct ft_hdf5 *library, int id);

/* Commits FD's file, unless another thread has written it since ft_files_writes was WRITES_BEFORE.
 */
void ft_flush_commit(int fd, uint64_t writes_before, enum ft_author author, uint32_t flags);

/* The files to flush in a healthy job: those last flushed before a time, or those `requested`. */
#define FT_FLUSH_ALL INT64_MAX
#define FT_FLUSH_REQUESTED INT64_C(-1)

/* Whether LIBRARY has such a file that a healthy job can bear to have flushed. */
bool ft_flush_is_due(struct ft_hdf5 *library, int64_t before);

/* Flushes those files. Unless LIBRARY is thread-safe, no other thread can be in it or enter it. */
void ft_flush_healthy(struct ft_hdf5 *library, int64_t before);

/* Notes in their records that other threads keep LIBRARY's files from being flushed. */
void ft_flush_forgo(const struct ft_hdf5 *library);

/* Flushes every file after a failure, with every thread stopped. If the job MAY_GO_ON, files that
 * a flush could spoil later are left out. */
void ft_flush_last(bool may_go_on);

/* Waits for a flush in progress, and allows no more: HDF5 is about to shut down. */
void ft_flush_end_periodic(void);

/* Call around a fork, the second in the parent: a child must not inherit half of a flush. */
void ft_flush_before_fork(void);
void ft_flush_after_fork(void);
