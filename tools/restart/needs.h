/* What of a job's past a restart point could still need. The rest can be forgotten. */
#pragma once

#include "tools/restart/timeline.h"

/* Whether to hold on to what ACT took away. SPARE is how many whole generations it may be from the
 * newest: on a host that does not know how far the others have got, the point may be an older one.
 */
bool ft_needs_bytes_of(const struct ft_timeline *timeline, const struct ft_act *act, size_t spare);

/* Gives the kind 0 to those of LOG's events that no longer bear on anything. TIMELINE is LOG's. */
void ft_needs_prune(struct ft_file_log *log, const struct ft_timeline *timeline);
