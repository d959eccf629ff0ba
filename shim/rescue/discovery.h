/* Telling which of the files that the program opens are HDF5's. Watching libc's calls, and not
 * HDF5's own, finds every file: those of netCDF and h5py, and the targets of external links. */
#pragma once

#include "shim/files/change.h"

/* open, as the code at CALLER has called it. */
int ft_discovery_open(uintptr_t caller, const char *path, int flags, mode_t mode);

void ft_discovery_after_fopen(uintptr_t caller, FILE *stream, const char *path, const char *mode);
void ft_discovery_after_write(const struct ft_change *change);
void ft_discovery_before_close(int fd);

/* Takes on the files that HDF5 opened before MPI_Init. */
void ft_discovery_adopt(void);
