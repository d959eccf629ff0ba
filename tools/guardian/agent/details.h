/* What a rank has left in its slot about a failure. Its memory is not to be trusted. */
#pragma once

#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/net/message.h"

/* The next exception of this host's ranks that has not been returned before, or NULL. */
const struct ft_exception *ft_details_next_exception(void);

/* The last lines of its standard error. */
const char *ft_details_output(const struct ft_local *rank);

/* It adds their modules to MODULES, unless that is NULL. */
struct ft_texts ft_details_frames(const struct ft_trace *trace, struct ft_modules *modules);

const char *ft_details_signal(int number);

/* Whether every living rank has recorded its stack. */
bool ft_details_is_complete(void);

/* Adds those stacks to MESSAGE, and the evidence of the rank CULPRIT if that is here. */
void ft_details_add(struct ft_message *message, int64_t culprit);
