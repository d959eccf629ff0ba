/* Fatal MPI errors, which do not pass through MPI_Abort. A handler of the shim's stands in for
 * each fatal one, and the calls that get and set handlers hide this from the program. */
#pragma once

#include "shim/arch/processor.h"

void ft_errors_start(void);

/* Without MPI_Init, the stand-ins are made as they are needed, and end with the last session. */
void ft_errors_session_comm_created(ft_word comm);
void ft_errors_forget(void);

/* ADDRESS is that of the handle. */
void ft_errors_comm_created(ft_word address);
void ft_errors_comm_freed(ft_word address);
void ft_errors_window_created(ft_word address);

enum ft_errors_object { FT_ERRORS_COMM, FT_ERRORS_WINDOW, FT_ERRORS_FILE, FT_ERRORS_OBJECTS };

/* The program's own calls, which NEXT makes. */
int ft_errors_set(int (*next)(ft_word, ft_word), enum ft_errors_object object, ft_word handle,
                  ft_word handler);
int ft_errors_get(int (*next)(ft_word, ft_word), enum ft_errors_object object, ft_word handle,
                  ft_word address);
