/* Which messages are on their way, from what their senders and receivers have counted. */
#pragma once

#include "tools/deadlock/graph.h"

/* Gives each node its `unreceived`. */
void ft_tallies_read(struct ft_graph *graph);

/* How many of the messages in TALLY have this KEY, at most. */
int64_t ft_tally_count(struct ft_tally tally, uint64_t key);
