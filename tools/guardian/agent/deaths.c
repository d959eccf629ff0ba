#include "tools/guardian/agent/deaths.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>

#include "common/deadlines.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/core/guardian.h"
#include "tools/support/process.h"

static bool has_hung_up(const struct ft_local *rank, int64_t patience)
{
    struct timespec time = ft_timespec(patience);

    return ppoll(&(struct pollfd){.fd = rank->socket}, 1, &time, NULL) > 0;
}

/* The kernel marks the mutex of a dying rank before any thread here has had time to wake. */
static bool another_has_died(const struct ft_local *self)
{
    FT_EACH_RANK (rank) {
        int word = __atomic_load_n(&rank->slot->alive.__data.__lock, __ATOMIC_RELAXED);

        if (rank != self && rank->slot->sentinel && rank->slot->phase != FT_PHASE_EXITING &&
            ((word & FUTEX_OWNER_DIED) || (word & FUTEX_TID_MASK) != (int)rank->slot->sentinel))
            return true;
    }
    return false;
}

/* Since Linux 6.12, only a thread with a shorter slice preempts a spinning rank when it wakes. */
static void ask_to_wake_promptly(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {.size = sizeof attributes,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .slice = FT_MILLISECOND / 10};

    syscall(__NR_sched_setattr, 0, &attributes, 0);
}

/* An emulator may not release a dead process's mutex. */
#ifdef FT_CHILD_SIGNAL
#define LOOK_AGAIN FT_HEARTBEAT
#else
#define LOOK_AGAIN (600 * FT_SECOND)
#endif
static void await_death(const struct ft_local *rank)
{
    struct timespec deadline;

    do
        deadline = ft_timespec(ft_wall_time() + LOOK_AGAIN);
    while (pthread_mutex_timedlock(&rank->slot->alive, &deadline) == ETIMEDOUT &&
           !(has_hung_up(rank, 0) && !ft_process_examine(rank->pid).alive));
}

/* A launcher learns of a death when the rank's descriptors close, and then kills the rest. So a
 * rank that died alone until that moment was the first. */
void *ft_deaths_watch(void *argument)
{
    struct ft_local *rank = argument;
    struct ft_process process;
    bool alone;

    ask_to_wake_promptly();
    while (!rank->slot->sentinel && !has_hung_up(rank, FT_MILLISECOND))
        continue;
    if (rank->slot->sentinel)
        await_death(rank);
    alone = !another_has_died(rank);
    rank->dying = true;
    for (int i = 0; i < 20000; i++) {
        bool contested = another_has_died(rank);

        if (has_hung_up(rank, i ? FT_MILLISECOND / 10 : 0))
            break;
        alone &= !contested;
    }
    rank->first_to_die = alone;
    process = ft_process_examine(rank->pid);
    for (int i = 0; process.alive && i < 200 && rank->slot->phase != FT_PHASE_EXITING; i++) {
        ft_sleep(FT_MILLISECOND);
        process = ft_process_examine(rank->pid);
    }
    rank->replaced = process.alive && !process.doomed;
    rank->dead = true;
    ft_guardian_wake();
    return NULL;
}
