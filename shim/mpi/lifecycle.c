#include "shim/mpi/lifecycle.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "shim/lookup/libc.h"
#include "shim/lookup/objects.h"
#include "shim/mpi/call.h"
#include "shim/mpi/ledger.h"
#include "shim/mpi/mailbox.h"
#include "shim/rescue/periodic.h"
#include "shim/signal/failure.h"

static bool world_exists;
static bool has_session;

static int do_not_copy(ft_word comm, int key, void *state, void *value, void *copy, int *copied)
{
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *copied = false;
    return 0;
}

static void enter_phase(enum ft_phase phase)
{
    /* With a session open, MPICH runs the destructors only when that ends. */
    if (!ft_rank_is_this_process() || ft_rank.slot->phase == FT_PHASE_FINALIZED)
        return;
    ft_rank.slot->phase = phase;
    ft_failure_ring_guardian();
}

static int note_leaving(void)
{
    enter_phase(FT_PHASE_LEFT);
    return 0;
}

/* MPI_Finalize deletes attributes last to first, so this one goes last. Those of MPI_COMM_SELF come
 * first, and only MPICH can still communicate while it deletes those of MPI_COMM_WORLD. */
static void watch_for_leaving(void)
{
    int key;

    if (ft_mpi.Comm_create_keyval(do_not_copy, note_leaving, &key, NULL) != 0)
        return;
    ft_mpi.Comm_set_attr(ft_abi.family == FT_ABI_OPEN_MPI ? ft_abi.self : ft_abi.world, key, NULL);
    ft_mpi.Comm_free_keyval(&key);
}

/* A session outlives MPI_Finalize, and its communicators look like the world's. */
static void note_session(void)
{
    has_session = true;
    if (ft_rank.active)
        ft_rank.slot->has_session = true;
    ft_ledger_lose_track();
}

static void note_company(void)
{
    ft_word parent = 0;

    if (has_session)
        note_session();
    if (ft_mpi.Comm_get_parent(&parent) == 0 && parent != ft_abi.comm_null)
        ft_ledger_join();
}

static int initialize(const char *name, ft_word argc, ft_word argv, ft_word wanted, ft_word given)
{
    int (*next)(ft_word, ft_word, ft_word, ft_word) = ft_call_resolve(name);
    int result;
    int saved;

    if (world_exists)
        return next(argc, argv, wanted, given);
    world_exists = ft_call_initializing = true;
    ft_objects_withdraw_unbacked("MPI");
    result = next(argc, argv, wanted, given);
    saved = errno;
    if (result == 0 && ft_abi_detect())
        ft_rank_start();
    else if (result == 0)
        ft_rank_warn_once_for_job(
            "this job is not protected: its MPI library is of an unknown kind");
    if (ft_rank.active) {
        watch_for_leaving();
        note_company();
    }
    ft_call_initializing = false;
    errno = saved;
    return result;
}

static int finalize(const char *name)
{
    int (*next)(void) = ft_call_resolve(name);
    int result;

    if (!ft_rank_is_this_process() || ft_rank.slot->phase != FT_PHASE_RUNNING)
        return next();
    ft_rank.slot->left_at = ft_wall_time();
    ft_periodic_flush_here();
    enter_phase(FT_PHASE_FINALIZING);
    ft_mailbox_stop();
    result = next();
    if (result != 0 && ft_mpi.Error_string(result, ft_rank.slot->finalize_error, &(int){0}) != 0)
        snprintf(ft_rank.slot->finalize_error, sizeof ft_rank.slot->finalize_error, "error %d",
                 result);
    enter_phase(FT_PHASE_FINALIZED);
    return result;
}

/* Hydra drops output that it has not yet read when the abort reaches it. */
static void let_output_drain(void)
{
    int unread;

    for (int i = 0; i < 200 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0 &&
                    !isatty(STDERR_FILENO) && lseek(STDERR_FILENO, 0, SEEK_CUR) < 0;
         i++)
        ft_sleep(FT_MILLISECOND / 2);
    ft_sleep(2 * FT_MILLISECOND);
}

static void end_after_abort(int code) __attribute__((noreturn));

/* MPICH 5 only sends the abort. The launcher's kill is on its way, and sets the job's status. */
static void end_after_abort(int code)
{
    ft_sleep(2 * FT_SECOND);
    FT_LIBC(_exit)(code);
    __builtin_unreachable();
}

void ft_lifecycle_abort(ft_word comm, int code)
{
    let_output_drain();
    ft_mpi.Abort(comm, code);
    end_after_abort(code);
}

static int abort_job(const char *name, ft_word comm, int code)
{
    static _Thread_local bool aborting FT_STATIC_TLS;
    int (*next)(ft_word, int) = ft_call_resolve(name);
    struct ft_failure_facts facts = {.kind = FT_CAUSE_ABORT, .code = code};
    struct ft_thread *self;
    bool can_mail;

    if (!ft_rank_is_this_process() || aborting)
        return next(comm, code);
    aborting = true;
    can_mail = ft_rank.number != 0 && ft_rank.slot->phase == FT_PHASE_RUNNING &&
               ft_thread_current->position == FT_OUTSIDE && !ft_failure_declared();
    facts.by_mailbox = can_mail && ft_rank.job.settings.channel == FT_CHANNEL_MAILBOX;
    self = ft_threads_self();
    if (self && facts.by_mailbox)
        ft_registers_capture(&self->registers);
    ft_failure_happen(&facts, NULL);
    if (can_mail && (facts.by_mailbox || ft_rank.slot->hub_missed || ft_failure_guardian_is_gone()))
        ft_mailbox_send();
    let_output_drain();
    next(comm, code);
    end_after_abort(code);
}

/* A program may open a session first and call MPI_Init later, so the warning waits for its end. */
__attribute__((destructor)) static void warn_of_sessions(void)
{
    if (has_session && !world_exists)
        ft_rank_warn_once_for_job("this job was not protected: it uses MPI sessions, and never "
                                  "called MPI_Init");
}

/* Fortran bindings and other tools call the PMPI_ names. */
#define LIFECYCLE(prefix)                                                                          \
    FT_EXPORT int prefix##Init(ft_word argc, ft_word argv)                                         \
    {                                                                                              \
        return initialize(__func__, argc, argv, 0, 0);                                             \
    }                                                                                              \
    FT_EXPORT int prefix##Init_thread(ft_word argc, ft_word argv, ft_word wanted, ft_word given)   \
    {                                                                                              \
        return initialize(__func__, argc, argv, wanted, given);                                    \
    }                                                                                              \
    FT_EXPORT int prefix##Session_init(ft_word info, ft_word handler, ft_word session)             \
    {                                                                                              \
        int (*next)(ft_word, ft_word, ft_word) = ft_call_resolve(__func__);                        \
                                                                                                   \
        note_session();                                                                            \
        return next(info, handler, session);                                                       \
    }                                                                                              \
    FT_EXPORT int prefix##Finalize(void)                                                           \
    {                                                                                              \
        return finalize(__func__);                                                                 \
    }                                                                                              \
    FT_EXPORT int prefix##Abort(ft_word comm, int code)                                            \
    {                                                                                              \
        return abort_job(__func__, comm, code);                                                    \
    }

LIFECYCLE(MPI_)
LIFECYCLE(PMPI_)
