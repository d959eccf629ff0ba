/* The likely mistake behind an operation that nobody meets. */
#pragma once

#include "tools/deadlock/graph.h"

/* A sentence; or NULL. CALL_NAMES are a slot's. */
const char *ft_hints_for(const struct ft_graph *graph, const struct ft_need *need,
                         const char *call_names);

const char *ft_hints_call(uint16_t name, const char *call_names);

/* The name that the program has given it, or else what made it. */
const char *ft_hints_context(const struct ft_group *group, const char *call_names);
