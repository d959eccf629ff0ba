/* The libc calls with which HDF5 opens, writes and closes a file. Watching these, and not HDF5's
 * own, finds every file: those of netCDF and h5py, and the targets of external links. */
#pragma once

#include "shim/files/track.h"

/* Takes on the files that HDF5 opened before MPI_Init. */
void ft_descriptors_adopt(void);

void ft_descriptors_forget(void);

/* FD's file, or NULL if it is not protected. */
struct ft_file *ft_descriptors_file(int fd);
