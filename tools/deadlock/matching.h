/* Which sends and receives nothing that has been issued can match. A rank's receives take messages
 * in the order of their posting. Where a wildcard has a choice, which is not seen, only what holds
 * for every choice counts. */
#pragma once

#include "tools/deadlock/graph.h"

/* Sets the prospect of each. The nodes have their `unreceived`. */
void ft_matching_find(struct ft_graph *graph);
