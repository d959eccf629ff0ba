/* ftshim-guardian: one on each host of a job. docs/architecture.md has the whole picture.
 *
 *     agent    the main thread: watches the host's ranks, and carries out the hub's orders
 *     hub      decides for the job. It is a thread of rank 0's guardian, or of one that is cut off
 *     worker   runs the policies, so that a stalled disk never stalls the agent
 *     keeper   the host file and the mirrors, each on a thread
 */
#pragma once

#include "store/protocol.h"
#include "tools/run/report.h"

/* Set before any thread starts. */
struct ft_guardian {
    struct ft_job job;
    char host[FT_HOST_SIZE];
    char folder[PATH_MAX];
    json_t *base; /* the report of a run in which nothing has happened */
    int wakeup;   /* an eventfd that wakes the agent */
};

extern struct ft_guardian ft_guardian;

void ft_guardian_wake(void);
void ft_guardian_thread(void *(*routine)(void *), void *argument);

/* Merges NEWS, which it takes, into the report. Returns the result, or NULL after a warning. */
json_t *ft_guardian_report(json_t *news);

static inline bool ft_guardian_is_under_hydra(void)
{
    return getenv("MPI_LOCALNRANKS");
}

/* How often an agent tells the hub how its ranks are doing. */
static inline int64_t ft_guardian_beat(void)
{
    return ft_guardian.job.ranks <= 256 ? FT_SECOND / 5 : FT_SECOND;
}

/* How long the other end of a link may say nothing. */
static inline int64_t ft_guardian_silence(void)
{
    return (int64_t)ft_max(ft_guardian.job.settings.timeout, 3 * FT_SECOND);
}

static inline int ft_guardian_tick_ms(void)
{
    return (int)ft_min(100, ft_guardian.job.settings.timeout / 8 / FT_MILLISECOND);
}
