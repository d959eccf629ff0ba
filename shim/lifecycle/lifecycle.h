/* MPI_Init, MPI_Finalize and MPI_Abort. NAME is that of the call to pass on to. */
#pragma once

#include "shim/arch/processor.h"

int ft_lifecycle_init(const char *name, const ft_word arguments[4]);
int ft_lifecycle_finalize(const char *name);
int ft_lifecycle_abort(const char *name, ft_word comm, int code);
