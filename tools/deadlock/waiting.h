/* Who waits for whom in a job that stands still, in words. It explains, and proves nothing. */
#pragma once

#include "tools/deadlock/graph.h"

/* Its lists are kept. */
struct ft_explanation {
    struct ft_texts remarks;
    struct ft_waits waits;
};

/* With ONLY_STUCK, it tells of what has been proved. Otherwise it tells of every wait that has
 * lasted for LEAST. CALL_NAMES are a slot's. */
struct ft_explanation ft_waiting_explain(const struct ft_graph *graph, const char *call_names,
                                         bool only_stuck, int64_t least);

/* The call that a rank is in, or was last in. */
const char *ft_waiting_call(const struct ft_seen_rank *seen, const char *call_names);

/* The remarks, and then a line for each of the first waits. The caller frees the list. */
struct ft_texts ft_waiting_lines(struct ft_explanation explanation);
