/* The part of `ftshim report` that says where the ranks were, or are. */
#pragma once

#include "tools/report/run.h"

/* The exception, the failing rank's last words and stack, and the other ranks by place. */
void ft_stacks_print(struct ft_run *run);

/* Asks the live run in FOLDER. No rank is signalled. */
void ft_stacks_print_live(const struct ft_run *run, const char *folder);
