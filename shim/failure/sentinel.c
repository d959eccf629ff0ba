#include "shim/failure/sentinel.h"

#include "common/deadlines.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/log.h"
#include "common/sys.h"
#include "shim/failure/aborting.h"
#include "shim/failure/drain.h"
#include "shim/failure/last_thread.h"
#include "shim/failure/stacks.h"
#include "shim/files/budget.h"
#include "shim/files/names.h"
#include "shim/files/track.h"
#include "shim/flush/departure.h"
#include "shim/flush/flush.h"
#include "shim/flush/pace.h"
#include "shim/flush/periodic.h"
#include "shim/flush/safepoint.h"
#include "shim/lookup/libc.h"
#include "shim/mpi/ledger.h"
#include "shim/mpi/mailbox.h"
#include "shim/parallel/halt.h"
#include "shim/parallel/writing.h"
#include "shim/python/tables.h"
#include "shim/signal/failure.h"
#include "shim/signal/handlers.h"
#include "shim/signal/moves.h"

/*             the guardian's order,            the job ends, or
 *             or this rank's failure           this rank has failed
 *   HEALTHY ------------------------> STOPPED ----------------------> SEALED
 *                                      |   ^
 *                      the job goes on v   | another order or failure
 *                                     RESUMED
 */
enum state { HEALTHY, STOPPED, RESUMED, SEALED };

static struct {
    enum state state; /* only enter() changes it */
    int64_t stopped_at;
    bool store_is_stuck; /* a thread crashed with the files' lock */
    bool alone;          /* the guardian has gone */
} sentinel;

static bool is_stopped(void)
{
    return sentinel.state == STOPPED || sentinel.state == SEALED;
}

static bool is_our_failure(void)
{
    return ft_rank.slot->failure.ready || ft_rank.slot->relayed.ready;
}

static bool is_ending(void)
{
    return is_our_failure() || ft_rank.slot->after_rescue == FT_JOB_ENDS;
}

static bool was_told_to_end(void)
{
    return ft_rank.slot->failure.ready && !ft_threads.failed;
}

/* A signal from outside was only recorded when it came. */
static void end_as_told(void)
{
    sigset_t signals;

    ft_failure_await(&ft_rank.slot->released);
    sigemptyset(&signals);
    sigaddset(&signals, ft_rank.slot->failure.signal);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    ft_failure_raise(ft_rank.slot->failure.signal);
}

static void answer(_Atomic uint32_t *field, uint32_t value)
{
    *field = value;
    ft_failure_ring_guardian();
    ft_slot_ring(ft_rank.slot);
}

/* A last flush that crashes costs freshness, but must not change how the job ends. */
static void on_crash(void)
{
    struct ft_slot *slot = ft_rank.slot;

    while (sentinel.state != HEALTHY) {
        slot->failure.trace.ready = slot->stack.ready = true;
        answer(&slot->stopped, slot->stop);
        if (was_told_to_end())
            end_as_told();
        ft_sleep(20 * FT_MILLISECOND);
    }
}

static void name_files_at_risk(void)
{
    FT_EACH_FILE (file)
        if (file->stem)
            ft_log_info("warning: the guardian on %s has died, so nothing will publish %s; after a "
                        "failure, run `ftshim recover`",
                        ft_rank.host, file->record.path);
    if (!ft_files_first() && ft_rank.number == 0)
        ft_log_info("warning: the guardian on %s has died; after a failure, run `ftshim recover`",
                    ft_rank.host);
}

/* Returns whether journals take much space, of which the program may soon need more. */
static bool attend_files(void)
{
    bool journalling;

    if (!ft_files_first() && !ft_rank.parallel_files && !ft_moves_are_waiting())
        return false;
    if (!ft_files_try_lock())
        return true;
    ft_names_catch_up();
    ft_track_renew();
    journalling = ft_budget_keep();
    journalling |= ft_parallel_keep_budget();
    journalling |= ft_writing_stamp();
    ft_pace_watch();
    ft_files_unlock();
    return journalling;
}

static void stop_and_flush(void)
{
    bool outside_hdf5;

    attend_files();
    if (ft_files_bar_if_none())
        return;
    outside_hdf5 =
        ft_safepoint_stop_all(was_told_to_end() ? FT_WAIT_MPI_CALL_BRIEF : FT_WAIT_MPI_CALL);
    FT_EACH_THREAD (thread)
        sentinel.store_is_stuck |= thread->in_store && thread->failing;
    if (!sentinel.store_is_stuck)
        ft_halt_stop(outside_hdf5, is_ending());
    if (outside_hdf5 && ft_tables_write_out()) {
        ft_flush_last(!is_our_failure() && ft_rank.slot->after_rescue == FT_JOB_GOES_ON);
        ft_halt_flush(is_ending());
    } else {
        ft_log_debug("rank %d is inside HDF5, so its files are not flushed", ft_rank.number);
    }
    if (sentinel.store_is_stuck)
        return;
    ft_files_lock();
    ft_names_refresh();
    ft_files_unlock();
}

static void seal(void)
{
    if (!sentinel.store_is_stuck) {
        ft_files_lock();
        ft_track_seal();
        ft_halt_stop(true, true);
        ft_files_unlock();
    }
    answer(&ft_rank.slot->sealed, true);
}

static enum state next_state(uint32_t order)
{
    const struct ft_slot *slot = ft_rank.slot;

    switch (sentinel.state) {
    case HEALTHY:
    case RESUMED:
        return order != slot->stopped || is_our_failure() ? STOPPED : sentinel.state;
    case STOPPED:
        if (is_ending())
            return SEALED;
        if (sentinel.alone ? ft_now() - sentinel.stopped_at > FT_WAIT_TEARDOWN(ft_rank_timeout())
                           : slot->resume == order)
            return order == slot->stopped ? RESUMED : STOPPED;
        break;
    case SEALED:
        break;
    }
    return sentinel.state;
}

static void let_threads_go(void)
{
    ft_files_lift_bar();
    ft_safepoint_resume_all();
}

static void enter(enum state state)
{
    sentinel.state = state;
    if (state == STOPPED) {
        sentinel.stopped_at = ft_now();
        stop_and_flush();
    } else if (state == SEALED) {
        seal();
    } else {
        if (!sentinel.store_is_stuck)
            ft_halt_resume();
        let_threads_go();
    }
}

static void attend_failure(void)
{
    struct ft_slot *slot = ft_rank.slot;
    uint32_t order = slot->stop;

    for (enum state next; (next = next_state(order)) != sentinel.state;)
        enter(next);
    FT_INVARIANT("protocol 3", order == slot->stopped || is_stopped());
    if (!is_stopped())
        return;
    if (order != slot->stopped)
        answer(&slot->stopped, order);
    ft_stacks_record();
    ft_drain_prepare();
    if (was_told_to_end() && slot->sealed)
        end_as_told();
    if (slot->sealed && slot->failure.ready &&
        (slot->failure.kind == FT_CAUSE_EXIT
             ? ft_departure_watch()
             : slot->failure.kind == FT_CAUSE_ABORT && ft_aborting_watch())) {
        ft_failure_await(&slot->released);
        syscall(SYS_exit_group, slot->failure.code);
    }
    /* What is left of exit() may wait for another thread. */
    if (slot->released &&
        (slot->phase == FT_PHASE_EXITING ||
         (slot->sealed && slot->failure.ready && slot->failure.kind == FT_CAUSE_EXIT)))
        let_threads_go();
    /* A sealed rank cannot go on, and the guardian that would have ended it is gone. */
    if (sentinel.alone && slot->sealed && !slot->failure.ready &&
        ft_now() - sentinel.stopped_at > FT_WAIT_SEALED_ALONE(ft_rank_timeout()))
        raise(SIGKILL);
}

/* While any rank's output is open, Hydra adds the ranks that it kills to the job's exit status. It
 * leaves a rank a second, low-numbered descriptor for each of the two pipes. */
static void let_go_of_output(void)
{
    int null = ft_sys_open("/dev/null", O_WRONLY, 0);
    struct stat pipes[2] = {0};
    struct stat status;

    ft_sys_fstat(STDOUT_FILENO, &pipes[0]);
    ft_sys_fstat(STDERR_FILENO, &pipes[1]);
    for (int fd = STDOUT_FILENO; fd < 8192; fd++)
        if (ft_sys_fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) &&
            (status.st_ino == pipes[0].st_ino || status.st_ino == pipes[1].st_ino))
            ft_sys_dup2(null, fd);
    ft_io_close(&null);
    answer(&ft_rank.slot->detached_for, ft_rank.slot->detach_for);
}

/* If Hydra reaps that rank before it sees its PMI socket close, it kills nobody and waits for ever.
 */
static void follow_out(pid_t first)
{
    for (int64_t end = ft_now() + FT_WAIT_KILL; kill(first, 0) == 0 && ft_now() < end;)
        ft_sleep(FT_MILLISECOND);
    syscall(SYS_exit_group, 0);
}

static void answer_survey(void)
{
    uint32_t order = ft_rank.slot->survey;

    if (order == ft_rank.slot->surveyed)
        return;
    ft_rank.slot->has_company = ft_ledger_has_company();
    answer(&ft_rank.slot->surveyed, order);
}

/* While every guardian can be reached, no rank writes to the mailbox. */
static bool expects_mail(void)
{
    return ft_rank.number == 0 &&
           (sentinel.alone || ft_rank.slot->needs_mailbox || ft_rank.job->has_unprotected ||
            ft_rank.job->settings.channel == FT_CHANNEL_MAILBOX);
}

/* Returns how long to sleep. */
static int64_t attend_health(bool journalling)
{
    struct ft_slot *slot = ft_rank.slot;
    uint32_t order = slot->save;
    bool waiting = ft_periodic_step(order != slot->saved);
    bool leaving = ft_departure_watch();
    bool guardian_is_waiting;

    if (order != slot->saved && !waiting)
        answer(&slot->saved, order);
    leaving |= ft_aborting_watch();
    leaving |= ft_last_thread_watch();
    if (slot->detach_for && !slot->detached_for)
        let_go_of_output();
    if (slot->detached_for && (slot->rescued || sentinel.alone))
        follow_out((pid_t)slot->detached_for);

    ft_mailbox_peek();
    FT_EACH_THREAD (thread)
        if (ft_rank.number == 0)
            thread->attention |= FT_ATTENTION_PROBE;

    guardian_is_waiting = order != slot->saved || slot->detached_for;
    if (guardian_is_waiting || leaving || journalling || expects_mail())
        return (int64_t)ft_min(ft_periodic_pause(), FT_SECOND / 10);
    return (int64_t)ft_min(ft_periodic_pause(), FT_SECOND);
}

static void *watch(void *unused)
{
    static char spare_stack[65536];
    struct ft_slot *slot = ft_rank.slot;

    ft_thread_duty.is_sentinel = true;
    pthread_setname_np(pthread_self(), "ftshim");
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    pthread_mutex_lock(&slot->alive);
    answer(&slot->sentinel, ft_kernel_thread_id());
    ft_futex_wake(&slot->sentinel);
    for (;;) {
        uint32_t bell = slot->bell;
        bool journalling = attend_files();

        answer_survey();
        attend_failure();
        if (!sentinel.alone && ft_failure_guardian_is_gone()) {
            sentinel.alone = true;
            if (!slot->released && !sentinel.store_is_stuck) {
                ft_files_lock();
                name_files_at_risk();
                ft_files_unlock();
            }
        }
        ft_futex_wait(&slot->bell, bell,
                      is_stopped() ? 100 * FT_MILLISECOND : attend_health(journalling));
    }
    return unused;
}

int ft_sentinel_start(struct ft_error *error)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t blocked;
    sigset_t earlier;
    int failure;

    sigfillset(&blocked);
    for (size_t i = 0; i < FT_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    ft_handler_on_sentinel_crash(on_crash);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &blocked, &earlier);
    failure = FT_LIBC(pthread_create)(&thread, &attributes, watch, NULL);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    pthread_attr_destroy(&attributes);
    if (failure)
        return ft_error_set(error, failure, "cannot start a thread");
    while (!ft_rank.slot->sentinel)
        ft_futex_wait(&ft_rank.slot->sentinel, 0, FT_SECOND);
    return 0;
}
