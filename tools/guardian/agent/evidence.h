/* What this host's ranks show of a failure. */
#pragma once

#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/net/message.h"

/* The cause of a failure that has not been returned before, or NULL. Call it on every tick. */
const struct ft_cause *ft_evidence_next_failure(void);

/* RANK is that of ft_ranks_unfinalized. The cause, once it is clear that the others lose by its
 * exit. If they do not, they are excused. */
const struct ft_cause *ft_evidence_of_unfinalized(const struct ft_local *rank);

/* Whether a rank here may have failed in one of the program's signal handlers. */
bool ft_evidence_is_in_handler(void);
