/* A file whose virtual datasets, links or storage lead to a part that is not sound is not sound
 * either. The parts may come from other hosts, so this is worked out from the report. */
#pragma once

#include "tools/report/run.h"

/* Adds to CHANGED each entry of FILES whose state must change for that. An entry gets its own state
 * back once its parts are sound. */
void ft_dependents_judge(struct ft_entries files, struct ft_entries *changed);
/* Makes those changes in FILES. */
void ft_dependents_mark(struct ft_entries files);
