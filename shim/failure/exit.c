#include "shim/failure/exit.h"

#include <stdlib.h>

#include "shim/core/call.h"
#include "shim/flush/departure.h"
#include "shim/flush/flush.h"
#include "shim/flush/safepoint.h"
#include "shim/signal/failure.h"
#include "shim/versions/writes.h"

static bool has_failed(int status)
{
    /* Until the exit, the program might have gone on to another session or to MPI_Init. */
    if (!ft_rank.has_world && !ft_rank.open_sessions && ft_rank.slot->phase == FT_PHASE_RUNNING)
        ft_rank.slot->phase = FT_PHASE_FINALIZED;
    return status != 0 || !ft_phase_has_finalized(ft_rank.slot->phase);
}

static void fail(int status)
{
    ft_failure_happen(&(struct ft_failure_facts){.kind = FT_CAUSE_EXIT, .code = status}, NULL);
    if (ft_rank.parallel_files) { /* HDF5 would wait for ever to close them */
        fflush(NULL);
        syscall(SYS_exit_group, status);
    }
}

void ft_exit_leave(int status, void *unused)
{
    (void)unused;
    if (!ft_rank.active && !status)
        ft_writes_end_all();
    if (!ft_rank_is_this_process())
        return;
    if (has_failed(status & 0xff) || ft_failure_declared())
        fail(status & 0xff);
    else
        ft_failure_exit_cleanly();
}

/* The closes that HDF5 is about to make would be commits. That is wrong if a thread is in the
 * middle of HDF5, or if only the program's own commits count. */
static bool closes_would_mislead(int status, struct ft_thread *self)
{
    if (status && ft_rank.job->settings.commits == FT_COMMITS_PROGRAM)
        return true;
    if (!has_failed(status) || (!status && self == ft_threads.main))
        return false;
    return ft_safepoint_hdf5_may_be_busy(self);
}

/* A failing exit is rescued before HDF5 closes the files, where those closes would do harm. */
static void before_hdf5_closes(int status, void *unused)
{
    struct ft_thread *self;

    (void)unused;
    if (!ft_rank_is_this_process())
        return;
    ft_call_abandon();
    ft_flush_end_periodic();
    self = ft_threads_self();
    status &= 0xff;
    ft_rank.is_exiting = has_failed(status);
    if (ft_failure_declared() || closes_would_mislead(status, self))
        fail(status);
    else
        ft_departure_begin(status);
}

void ft_exit_install(void)
{
    on_exit(ft_exit_leave, NULL);
}

void ft_exit_precede_hdf5(void)
{
    on_exit(before_hdf5_closes, NULL);
}
