/* Putting the restart point into a run's report, from the logs and the versions that its hosts have
 * left in its folder, and from the entries of the files that they have saved. */
#pragma once

#include "tools/report/run.h"

/* In each doubt that only repeats what a file's entry says. */
#define FT_NOT_FIT " is not fit to restart from: "

/* Sets the `restart_point` and `being_written` of NEWS, for the RUN in FOLDER. It may have to copy
 * large files, and raises ft_progress meanwhile. */
void ft_point_find(const struct ft_run *run, const char *folder, struct ft_run *news);
