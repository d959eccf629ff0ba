/* Making a process a protected rank. */
#pragma once

#include <stdbool.h>

#include "shim/arch/processor.h"

/* Joins the other ranks and starts protection, once MPI_Init has returned. */
void ft_startup_join(void);

/* The same through COMM, a session's communicator of all ranks, with the lock held. Such a rank
 * has no mailbox, ledger or parallel files until it calls MPI_Init. */
void ft_startup_join_session(ft_word comm, int number);
bool ft_startup_try_lock(void); /* false if another thread has it */
void ft_startup_unlock(void);
bool ft_startup_has_joined(void);

/* Prints a warning on the rank that the launcher numbers 0, for when MPI cannot say. */
void ft_startup_warn_once(const char *text);
