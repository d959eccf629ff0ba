/* The proof of a deadlock: a call needs more than the ranks that have left have given, and no other
 * rank can give it. shim/mpi/ledger.h has the rules that the counts keep. */
#pragma once

#include "tools/guardian/net/message.h"

/* Adds the needs of RANK's CALL to WAITS, if its SLOT shows them whole and up to date. */
void ft_deadlock_read_wait(struct ft_waits *waits, const struct ft_slot *slot, int rank,
                           const char *call);

/* What RANK has given towards NEED. That is nothing unless it has left, and NEED depends on it. */
struct ft_share ft_deadlock_share(struct ft_slot *slot, int rank, const char *host,
                                  const struct ft_awaited *need);

void ft_deadlock_add(struct ft_share *sum, struct ft_share part);

/* How many of WAITS, from FIRST on, are one call's. */
size_t ft_deadlock_call_length(struct ft_waits waits, size_t first);

/* The cause, if the call with these COUNT needs can never return, given the SHARES of each; or
 * NULL. */
const struct ft_cause *ft_deadlock_judge(const struct ft_awaited *needs,
                                         const struct ft_share *shares, size_t count);
