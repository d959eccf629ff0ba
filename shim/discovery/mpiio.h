/* Telling which of the files that the program opens through MPI-IO are HDF5's. */
#pragma once

#include "shim/arch/processor.h"
#include "shim/versions/shared_files.h"

/* ADDRESS is that of the new handle, which is a pointer in every ABI. */
void ft_mpiio_opened(ft_word comm, const char *name, int mode, ft_word address, uintptr_t caller);

/* Call before MPI_File_open. It waits for any rescue that an earlier job has under way there, and
 * frees what such a job has left locked. */
void ft_mpiio_opening(ft_word comm, const char *name, int mode, uintptr_t caller);

/* Call after one that has failed. */
void ft_mpiio_not_opened(void);

/* Call before MPI_File_delete, and pass the result to ft_moving_end. */
uint64_t ft_mpiio_deleting(const char *name);
