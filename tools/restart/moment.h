/* Choosing the restart point: the newest moment at which every set of files was whole.
 *
 * A set is unfinished if a member is still open or was cut short, or if it lacks what the sets
 * before it had. It is then undone, with every later act that builds on it. Going too far back
 * costs only time, so in doubt a set is undone, unless there is nothing before it. */
#pragma once

#include "tools/restart/timeline.h"

/* Marks the logs and the undone acts, and sets each file's `path` and the timeline's `doubted`. */
void ft_moment_find(struct ft_timeline *timeline);
