#include "shim/flush/departure.h"

#include <errno.h>

#include "common/deadlines.h"
#include "shim/core/lifetime.h"
#include "shim/flush/periodic.h"
#include "shim/flush/unwind.h"
#include "shim/mpi/ledger.h"
#include "shim/parallel/alone.h"
#include "shim/parallel/halt.h"
#include "shim/signal/failure.h"

static struct ft_thread *_Atomic leaver;
static _Atomic int exit_status;

enum { MOST_WATCHED_MEMBERS = 64 }; /* each has a shard to be read */

/* The last flush takes a copy of the process, which a healthy job must be spared. In one, all ranks
 * come to MPI_Finalize. */
static bool needs_last_flush(const struct ft_parallel *parallel)
{
    bool has_failed = ft_rank.is_exiting || ft_rank.slot->words.exception.length;

    if (parallel->tree.member != 0 || parallel->tree.members == 1 ||
        ft_rank.job->settings.commits != FT_COMMITS_ALL)
        return false;
    return has_failed ||
           (parallel->tree.members <= MOST_WATCHED_MEMBERS && !ft_halt_all_are_leaving(parallel));
}

void ft_departure_begin(int status)
{
    int saved = errno;

    ft_files_lock();
    ft_rank.is_departing = true;
    ft_parallel_tidy();
    ft_files_unlock();
    if (!ft_rank.parallel_files || leaver)
        return;
    ft_halt_announce_leaving();
    /* Once it is inside HDF5, it is too late for a last flush. */
    FT_EACH_PARALLEL (parallel)
        if (needs_last_flush(parallel) && ft_unwind_here().outside_hdf5 &&
            ft_periodic_has_hdf5_to_itself(parallel->open.library))
            ft_alone_flush_copy(parallel);
    if (status && ftrylockfile(stdout) == 0) { /* the exit may not get that far */
        fflush(stdout);
        funlockfile(stdout);
    }
    ft_rank.slot->left_at = ft_wall_time();
    exit_status = status;
    leaver = ft_threads_self();
    ft_slot_ring(ft_rank.slot);
    errno = saved;
}

bool ft_departure_watch(void)
{
    const volatile struct ft_activity *activity = ft_rank.activity;
    static struct ft_stopwatch held;
    static uint64_t call;

    if (!leaver || !exit_status || !ft_rank.parallel_files)
        return false;
    if (call != activity->calls || !activity->inside)
        held = (struct ft_stopwatch){0};
    call = activity->calls;
    if (ft_stopwatch_read(&held) > (activity->inside == FT_IN_COLLECTIVE
                                        ? FT_WAIT_OTHER_EXITS
                                        : FT_WAIT_THREADS(ft_rank_timeout())))
        ft_failure_declare(&(struct ft_failure_facts){.kind = FT_CAUSE_EXIT, .code = exit_status},
                           leaver);
    return true;
}
