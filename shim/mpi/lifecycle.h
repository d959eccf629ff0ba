/* MPI_Init, MPI_Finalize and MPI_Abort. */
#pragma once

#include "shim/mpi/abi.h"

/* The real abort, with no rescue. It ends the process even where MPI's own returns. */
void ft_lifecycle_abort(ft_word comm, int code) __attribute__((noreturn));
