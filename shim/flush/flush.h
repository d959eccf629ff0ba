/* ftshim's own flushes of serial files, in a healthy job and after a failure. */
#pragma once
#include "shim/formats/flushing.h"

/* Whether LIBRARY has a file that is due by BEFORE, as in ft_flushing, and that a healthy job can
 * bear to have flushed. */
bool ft_flush_is_due(struct ft_library *library, int64_t before);

/* Flushes those files. Unless LIBRARY is thread-safe, no other thread can be in it or enter it. */
void ft_flush_healthy(struct ft_library *library, int64_t before);

/* Notes in their records that other threads keep LIBRARY's files from being flushed. */
void ft_flush_forgo(const struct ft_library *library);

/* Flushes every file after a failure, with every thread stopped. If the job MAY_GO_ON, files that
 * a flush could spoil later are left out. */
void ft_flush_last(bool may_go_on);

/* Waits for a flush in progress, and allows no more: HDF5 is about to shut down. */
void ft_flush_end_periodic(void);

/* Call around a fork, the second in the parent: a child must not inherit half of a flush. */
void ft_flush_before_fork(void);
void ft_flush_after_fork(void);
