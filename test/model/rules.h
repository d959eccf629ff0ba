/* What MPI's rules let happen to the operations that have been posted. A message takes any time to
 * arrive. A send may be buffered, and a collective may return as early as its pattern allows. */
#pragma once

#include "test/model/state.h"

bool rules_fit(const struct operation *send, const struct operation *receive);

/* Gives each of the rank's receives that has none the first message that has arrived for it. */
void rules_match(int rank);

/* Lets the first message arrive that FROM has on its way to TO. Returns whether there was one. */
bool rules_deliver(int from, int to);

bool rules_is_met(const struct operation *operation);
bool rules_can_finish(const struct operation *operation);

/* Whether the call that RANK is in, which has this VERB, has all that it waits for. */
bool rules_can_return(int rank, enum verb verb);

/* Whether it may go through a network or a file system, and so take any time. */
bool rules_may_stall(const struct operation *operation);

/* Sets how long each rank has been quiet to the longest that the library can make it. It lets a
 * call go unmatched at once, unless that is queued behind the bytes of a transfer. Those move, and
 * all that cannot stall ends, if both ends are running. CAN_RETURN is by rank. */
void rules_quiet_times(int64_t times[RANKS], const bool can_return[RANKS]);
