/* Databases that keep a journal of their own, in files whose names are theirs with a dash and a
 * word added. One that is in use recovers itself, but only if all those files stay as they are. */
#pragma once

#include "tools/restart/timeline.h"

/* Sets `recovers_itself` for each such database and its journals. One that is being written anew,
 * in place of an earlier one, is a checkpoint like any other. */
void ft_databases_mark(struct ft_timeline *timeline);
