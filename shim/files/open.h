/* The libc calls with which HDF5 opens and closes a file. Watching these, and not HDF5's own, finds
 * every file: those of netCDF and h5py, and the targets of external links. */
#pragma once

/* Takes on the files that HDF5 opened before MPI_Init. */
void ft_open_adopt(void);
