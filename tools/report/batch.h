/* What the batch system has done to a job. A signal alone does not tell. */
#pragma once

#include "tools/report/run.h"

#define FT_BATCH_TIME_LIMIT "time-limit"

/* Asks Slurm about JOB, if CAUSE is a signal from outside, and sets its `batch` to the time limit,
 * "cancelled" or "preempted" where there is evidence. */
void ft_batch_explain(struct ft_cause *cause, const char *job, int64_t patience);

/* When JOB's time is up, by the wall clock; or 0 if that is not known. It may take seconds. */
int64_t ft_batch_time_limit(const char *job);
