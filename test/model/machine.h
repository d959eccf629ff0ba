/* A simulated MPI, whose ranks keep real ledgers as the wrappers would. rules.h has what it allows.
 */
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
int machine_host(int rank);
bool machine_has_left(int rank);
long machine_returns(int rank); /* how many of its calls have returned */

/* As rules_quiet_times gives them. */
void machine_quiet_times(int64_t times[RANKS]);
