/* The start-up exchange: a few nonblocking collectives, each under a deadline. They are nonblocking
 * so that no collective of a rank without the preload can be taken for one of them.
 *
 * Any two ranks that exchange a message do so both ways. After one-way messages over TCP, as a
 * broadcast or a barrier sends, MPICH 4.0 can hang in MPI_Finalize. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/arch/processor.h"

/* Whether any member of COMM says so. It is for a communicator that the program has yet to see. */
bool ft_exchange_any(ft_word comm, bool mine);

/* Makes the private communicator from COMM, which has every rank. Sets the job's size, and whether
 * it has several hosts. Returns whether it SKIPS, in the bits of every rank's answer. */
enum { FT_SOME_SKIP = 1, FT_SOME_STAY = 2 };
unsigned ft_exchange_open(ft_word comm, int64_t timeout, uint64_t host_hash, bool skips);

/* Frees it again, since a session must not end with a communicator of ftshim's in it. */
void ft_exchange_close(void);

/* Gives every rank the job as rank 0 has it. */
void ft_exchange_share_job(void);

/* Waits until every rank is ready, so that none fails before all can be rescued. */
void ft_exchange_finish(void);

/* Ends the job, after rank 0 has said why. */
void ft_exchange_refuse(void) __attribute__((noreturn));
