#include "shim/flush/periodic.h"

#include <errno.h>

#include "shim/core/call.h"
#include "shim/core/lifetime.h"
#include "shim/flush/flush.h"
#include "shim/flush/safepoint.h"
#include "shim/flush/unwind.h"
#include "shim/signal/dispositions.h"

/* Flushing may take this fraction of the run's time. */
#define TIME_SHARE 100

/* Flushes on the program's own threads may use up this much of their share ahead. */
#define ADVANCE (FT_SECOND / 4)

static int64_t earliest; /* for the next periodic flush */

/* The thread whose MPI calls mark the gaps between LIBRARY's steps, or NULL. */
static struct ft_thread *pacer(const struct ft_library *library)
{
    struct ft_thread *user = library->first_user;

    if (user && user->id == library->first_user_id && user->registers.place)
        return user;
    return ft_threads.main && ft_threads.main->id ? ft_threads.main : NULL;
}

/* An HDF5 without a lock of its own may be entered only if nothing else can run the program's code:
 * no other thread, and no signal handler. THREAD is standing still. */
static void flush_if_alone(struct ft_library *library, const struct ft_thread *thread,
                           bool pools_idle, int64_t before)
{
    if (ft_lifetime_is_alone(thread, pools_idle) && ft_dispositions_bar_handlers()) {
        ft_flush_healthy(library, before);
        ft_dispositions_admit_handlers();
    } else {
        ft_flush_forgo(library);
    }
}

static bool try_flush(struct ft_library *library, struct ft_thread *thread, int64_t before)
{
    int64_t start;

    if (!ft_safepoint_hold(thread, library->thread_safe))
        return false;
    start = ft_now();
    if (library->thread_safe)
        ft_flush_healthy(library, before);
    else
        flush_if_alone(library, thread, thread->position == FT_WAITING && !thread->in_region,
                       before);
    ft_safepoint_release(thread);
    earliest = (int64_t)ft_max(earliest, start) + (ft_now() - start) * TIME_SHARE;
    return true;
}

bool ft_periodic_step(bool at_once)
{
    int64_t interval = ft_rank.job->settings.flush_interval;
    int64_t before = at_once ? FT_FLUSH_ALL : (int64_t)ft_max(ft_now(), interval) - interval;
    bool allowed = at_once || (interval && ft_now() >= earliest);
    bool waiting = false;

    FT_EACH_LIBRARY(library)
    {
        struct ft_thread *thread = pacer(library);

        if (allowed && ft_flush_is_due(library, before) && thread)
            waiting |= !try_flush(library, thread, before);
    }
    /* A thread must not be left waiting for a flush that is no longer due. */
    FT_EACH_THREAD (thread)
        if (!waiting && (thread->attention & FT_ATTENTION_HOLD))
            ft_safepoint_release(thread);
    return waiting;
}

int64_t ft_periodic_pause(void)
{
    int64_t interval = ft_library_next(NULL) ? ft_rank.job->settings.flush_interval : 0;
    int64_t steps = (int64_t)ft_max((interval + FT_SECOND - 1) / FT_SECOND, 4);
    int64_t step =
        interval ? (int64_t)ft_max((interval + steps - 1) / steps, FT_MILLISECOND) : FT_SECOND;
    int64_t past = ft_wall_time() % (interval > step ? interval : step);

    return (int64_t)ft_min(step - past % step, interval > step ? interval - past : step);
}

/* With other users about, even HDF5's lock could be held by one that waits for this thread. */
static bool is_only_user(const struct ft_library *library)
{
    return library->thread_safe && !library->many_users && library->first_user == ft_thread_current;
}

bool ft_periodic_has_hdf5_to_itself(const struct ft_library *library)
{
    return ft_lifetime_is_alone(ft_thread_current, !ft_call_is_in_region()) ||
           is_only_user(library);
}

void ft_periodic_charge(_Atomic int64_t *affordable, int64_t start)
{
    if (*affordable < start - ADVANCE * TIME_SHARE || !*affordable)
        *affordable = start - ADVANCE * TIME_SHARE;
    *affordable += (ft_now() - start) * TIME_SHARE;
}

void ft_periodic_flush_here(void)
{
    struct ft_thread *self = ft_threads_self();
    int saved = errno;

    FT_EACH_LIBRARY(library)
    {
        if (!self || !ft_flush_is_due(library, FT_FLUSH_ALL) || !ft_unwind_here().outside_hdf5)
            continue;
        if (is_only_user(library))
            ft_flush_healthy(library, FT_FLUSH_ALL);
        else
            flush_if_alone(library, self, !ft_call_is_in_region(), FT_FLUSH_ALL);
    }
    errno = saved;
}

/* The program has just called HDF5 here, so it has seen to it that this thread may. */
void ft_periodic_flush_requested(struct ft_library *library)
{
    static _Atomic int64_t affordable; /* from when on */
    int64_t start = ft_now();

    if (start < affordable || !ft_flush_is_due(library, FT_FLUSH_REQUESTED))
        return;
    if (ft_unwind_here().outside_hdf5)
        ft_flush_healthy(library, FT_FLUSH_REQUESTED);
    ft_periodic_charge(&affordable, start);
}
