/* What this host's ranks show of a failure. */
#pragma once

#include "tools/guardian/ranks.h"

/* The cause of a failure that has not been returned before, or NULL. Call it on every tick. */
json_t *ft_evidence_next_failure(void);

/* Whether every living rank has recorded its stack. */
bool ft_evidence_is_complete(void);

/* Adds the ranks' "stacks", and the "traces" of those that failed, to MESSAGE. */
void ft_evidence_add_stacks(json_t *message);
