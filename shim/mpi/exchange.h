/* The start-up exchange: a few nonblocking collectives, each under a deadline. They are nonblocking
 * so that no collective of a rank without the preload can be taken for one of them.
 *
 * Any two ranks that exchange a message do so both ways. After one-way messages over TCP, as a
 * broadcast or a barrier sends, MPICH 4.0 can hang in MPI_Finalize. */
#pragma once

#include <stdint.h>

/* Sets the rank's number, the job's size, and whether it has several hosts. */
void ft_exchange_open(int64_t timeout, uint64_t host_hash);

/* Gives every rank the job as rank 0 has it. */
void ft_exchange_share_job(void);

/* Waits until every rank is ready, so that none fails before all can be rescued. */
void ft_exchange_finish(void);

/* Ends the job, after rank 0 has said why. */
void ft_exchange_refuse(void) __attribute__((noreturn));
