/* Finding the run that an argument means. */
#pragma once

/* NAME is a work directory, for its newest run; a run's folder or report; or the name of a run
 * here. Returns the folder, or NULL after saying that there is no run. It exits if NAME is none of
 * those. */
const char *ft_runs_find(const char *name);
