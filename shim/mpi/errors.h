/* Fatal MPI errors, which do not pass through MPI_Abort. A handler of the shim's stands in for
 * each fatal one, and the calls that get and set handlers hide this from the program. */
#pragma once

#include "shim/mpi/abi.h"

void ft_errors_start(void);

/* ADDRESS is that of the handle. */
void ft_errors_comm_created(ft_word address);
void ft_errors_comm_freed(ft_word address);
void ft_errors_window_created(ft_word address);
