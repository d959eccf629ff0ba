/* Telling which of the files that the program opens are HDF5's. Watching libc's calls, and not
 * HDF5's own, finds every file: those of netCDF and h5py, and the targets of external links. */
#pragma once

#include "shim/files/change.h"

/* open, as the code at CALLER has called it. In a signal handler, these do only what is safe there,
 * unless HDF5 is their caller. */
int ft_discovery_open(uintptr_t caller, const char *path, int flags, mode_t mode);

void ft_discovery_after_fopen(uintptr_t caller, FILE *stream, const char *mode);
void ft_discovery_after_write(const struct ft_change *change);
void ft_discovery_before_close(int fd);

/* Call when an opening has failed. If it lacked a descriptor, and ftshim had some to give back,
 * this returns true. */
bool ft_discovery_free_descriptors(void);

/* Takes on the files that HDF5 opened before MPI_Init. */
void ft_discovery_adopt(void);
