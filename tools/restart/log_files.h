/* Telling the program's logs and trajectories from its checkpoints. They belong to no set. */
#pragma once

#include "tools/restart/series.h"

/* Marks those files, and takes their generations out of ALL and out of their series. */
void ft_log_files_leave_out(const struct ft_timeline *timeline, struct ft_generations *all);
