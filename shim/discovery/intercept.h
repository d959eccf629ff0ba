/* The program's reads, writes and syncs of a descriptor that ft_descriptors_file knows. These take
 * the lock of shim/files/file.h themselves. Only HDF5 and netCDF use such a descriptor, and neither
 * may be called from a signal handler that has interrupted it, so these need not be safe in one. */
#pragma once

#include "shim/files/change.h"

ssize_t ft_intercept_change(const struct ft_change *change);

bool ft_intercept_has_backlog(int fd);
/* For a descriptor that has one. An OFFSET of -1 is the descriptor's position. */
ssize_t ft_intercept_read(int fd, void *buffer, size_t length, off_t offset);

/* The kernel reports a lost write once, so the file must not be called sound afterwards. */
void ft_intercept_failed_sync(int fd);
