/* A simulated MPI, whose ranks keep real ledgers as the wrappers would. A transfer takes any time.
 * A send may be buffered, and a collective may return as early as its pattern allows, or not. */
#pragma once

#include "common/protocol.h"
#include "test/model/programs.h"

void machine_start(const struct program *program);
void machine_end(void);

/* Does one of the things that can happen next. Returns whether there was any. */
bool machine_step(void);

/* Prints each rank's operations, as they stand. */
void machine_print(void);

struct ft_slot *machine_slot(int rank);
bool machine_has_left(int rank);
long machine_returns(int rank); /* how many of its calls have returned */

/* Whether the library has nothing of the rank's that it is about to let go unmatched. */
bool machine_is_quiet(int rank);

/* Whether a rank has not yet waited for a transfer that has been matched, messages of two kinds are
 * on their way in one tally, or not all members have made a persistent collective. Each may hide a
 * deadlock. */
bool machine_is_beyond_ledger(void);
