/* Who waits for whom in a job that stands still. It explains, and proves nothing. */
#pragma once

#include "tools/guardian/net/message.h"

/* SURVEY has all the hosts' whereabouts, waits and counts of collectives, for a job of that many
 * RANKS. Only calls that have lasted for LEAST count. The caller frees the list. */
struct ft_texts ft_waiting_explain(const struct ft_message *survey, int64_t ranks, int64_t least);
