/* Whether anyone but the job, or an earlier rescue of it, has changed a file. A journal describes
 * the file only as the job left it. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

/* The attempt's view is of the last commit, or of the one that is being saved. */
bool ft_others_changed(const struct ft_attempt *attempt);

/* Where a rollback to COMMIT keeps what it undoes. */
const char *ft_others_undone_stem(const struct ft_attempt *attempt, uint64_t commit);
