/* MPI sessions. A program that has not called MPI_Init is protected from the moment that it makes a
 * communicator of all its ranks, since starting a session is not collective. */
#pragma once

#include "shim/arch/processor.h"

/* NEXT is MPI_Session_init.  */
int ft_sessions_begin(int (*next)(ft_word, ft_word, ft_word), const ft_word arguments[3]);

/* These take the RESULT of a call, and return it. ADDRESS is that of the new communicator. */
int ft_sessions_created(int result, ft_word address);
int ft_sessions_ended(int result);
