#include "shim/rescue/periodic.h"

#include <errno.h>

#include "shim/hdf5/flush.h"
#include "shim/rescue/safepoint.h"
#include "shim/rescue/unwind.h"

/* Flushing may take this fraction of the run's time. */
#define TIME_SHARE 100

/* The thread whose MPI calls mark the gaps between LIBRARY's steps, or NULL. Without a lock of
 * HDF5's own, that must be its only user. */
static struct ft_thread *pacer(const struct ft_hdf5 *library)
{
    struct ft_thread *user = library->first_user;

    if (user && user->id == library->first_user_id &&
        (user->registers.rip || !library->thread_safe))
        return user;
    return library->thread_safe && ft_threads_main && ft_threads_main->id ? ft_threads_main : NULL;
}

static int64_t earliest; /* for the next flush */

static bool try_flush(struct ft_hdf5 *library, struct ft_thread *thread, int64_t before)
{
    bool held;

    if (!library->thread_safe)
        pthread_mutex_lock(&ft_hdf5_newcomers);
    held = ft_safepoint_hold(thread, library->thread_safe);
    if (held) {
        int64_t start = ft_now();

        ft_flush_healthy(library, before);
        ft_safepoint_release(thread);
        earliest = (int64_t)ft_max(earliest, start) + (ft_now() - start) * TIME_SHARE;
    }
    if (!library->thread_safe)
        pthread_mutex_unlock(&ft_hdf5_newcomers);
    return held;
}

bool ft_periodic_step(bool at_once)
{
    int64_t interval = ft_rank.job.settings.flush_interval;
    int64_t before = at_once ? INT64_MAX : ft_now() - interval;
    bool allowed = at_once || (interval && ft_now() >= earliest);
    bool waiting = false;

    for (int i = 0; i < ft_hdf5_count; i++) {
        struct ft_hdf5 *library = &ft_hdf5_libraries[i];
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

void ft_periodic_flush_here(void)
{
    struct ft_registers here;
    int saved = errno;

    ft_registers_capture(&here);
    for (int i = 0; i < ft_hdf5_count; i++) {
        struct ft_hdf5 *library = &ft_hdf5_libraries[i];

        /* With other threads about, even HDF5's lock could be held by one that waits for this. */
        if (library->many_users || library->first_user != ft_thread_current ||
            !ft_flush_is_due(library, INT64_MAX) || ft_unwind(NULL, &here, NULL).in_hdf5)
            continue;
        pthread_mutex_lock(&ft_hdf5_newcomers);
        ft_flush_healthy(library, INT64_MAX);
        pthread_mutex_unlock(&ft_hdf5_newcomers);
    }
    errno = saved;
}
