/* ftshim-guardian: one on each host of a job. This is what its threads share.
 *
 *     agent    the main thread: watches the host's ranks, and carries out the hub's orders
 *     hub      decides for the job. It is a thread of rank 0's guardian, or of one that is cut off
 *     worker   runs the policies, so that a stalled disk never stalls the agent
 *     and one each for the heartbeat and the mirrors
 */
#pragma once

#include "tools/report/manifest.h"

#ifndef FT_LARGEST_SMALL_JOB /* a test sets it, to take a large job's way with a few ranks */
#define FT_LARGEST_SMALL_JOB 64
#endif

/* Set before any thread starts. */
struct ft_guardian {
    struct ft_job job;
    const char *host;
    const char *folder;
    struct ft_run base; /* the report of a run in which nothing has happened */
    const struct ft_unheard_hosts *_Atomic unheard; /* the hub keeps it up to date; kept, or NULL */
    const char *_Atomic call_names;                 /* a slot's, once a rank has come */
    int wakeup;                                     /* an eventfd that wakes the agent */
};

extern struct ft_guardian ft_guardian;

void ft_guardian_wake(void);
void ft_guardian_thread(void *(*routine)(void *), void *argument);

/* Merges NEWS into the report, or warns and returns false. STORED, if not NULL, gets its cause. */
bool ft_guardian_report(const struct ft_run *news, const struct ft_cause **stored);
void ft_guardian_warn_in_report(const char *warning);

static inline int64_t ft_guardian_timeout(void)
{
    return ft_guardian.job.settings.timeout;
}

/* Its hosts must not each read or write what all the others have. */
static inline bool ft_guardian_is_large(void)
{
    return ft_guardian.job.many_hosts && ft_guardian.job.ranks > FT_LARGEST_SMALL_JOB;
}

static inline bool ft_guardian_is_under_hydra(void)
{
    return getenv("MPI_LOCALNRANKS");
}

/* How often an agent tells the hub how its ranks are doing. */
static inline int64_t ft_guardian_beat(const struct ft_job *job)
{
    return job->ranks <= 256 ? FT_SECOND / 5 : FT_SECOND;
}
