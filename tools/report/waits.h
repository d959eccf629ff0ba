/* The waits of a deadlock, as a user reads them. */
#pragma once

#include "tools/report/run.h"

/* Sorts RANKS, and leaves each in once. */
struct ft_numbers ft_waits_in_order(struct ft_numbers ranks);

const char *ft_waits_describe(const struct ft_wait *wait);

/* Gives each its line, from the RUN's stacks and names. One whose ranks are at several lines
 * becomes several. The result is kept. */
struct ft_waits ft_waits_locate(struct ft_waits waits, const struct ft_run *run);

/* Prints them as a graph for Graphviz. */
void ft_waits_print_graph(const struct ft_run *run);
