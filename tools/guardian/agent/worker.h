/* The guardian's slow work, one task at a time, on a thread. */
#pragma once

#include "tools/report/run.h"

enum ft_task {
    FT_TASK_RESCUE,  /* for a failure; the hub reports it */
    FT_TASK_SAVE,    /* on suspicion */
    FT_TASK_SUCCEED, /* every rank here has ended well */
    FT_TASK_MOP_UP,  /* every rank here is dead or sealed: save what has changed since the rescue */
    FT_TASK_COMPLETE, /* every rank of the job has ended well */
};

void ft_worker_start(enum ft_task task);
bool ft_worker_is_busy(void);

/* Whether every file is saved, and none in place can still be spoiled by its writer. */
bool ft_worker_is_settled(void);

/* The files and problems of rescues that are not yet in the report, and saying that they are. Call
 * these only while the worker is not busy. */
const struct ft_run *ft_worker_result(void);
void ft_worker_acknowledge(void);
