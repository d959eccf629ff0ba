#include "shim/lifecycle/lifecycle.h"

#include <errno.h>
#include <string.h>

#include "shim/failure/aborting.h"
#include "shim/flush/departure.h"
#include "shim/flush/periodic.h"
#include "shim/lifecycle/startup.h"
#include "shim/mpi/ledger.h"
#include "shim/mpi/mailbox.h"
#include "shim/mpi/meeting.h"
#include "shim/signal/failure.h"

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
    FT_INVARIANT("protocol 1", !ft_phase_has_left(ft_rank.slot->phase) || ft_phase_has_left(phase));
    ft_rank.slot->phase = phase;
    ft_failure_ring_guardian();
}

static int note_leaving(void)
{
    ft_meeting_drain();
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

static void note_company(void)
{
    ft_word parent = 0;

    if (ft_mpi.Comm_get_parent(&parent) == 0 && parent != ft_abi.comm_null)
        ft_ledger_join();
}

int ft_lifecycle_init(const char *name, const ft_word arguments[4])
{
    int (*next)(ft_word, ft_word, ft_word, ft_word) = ft_objects_resolve(name);
    int result;
    int saved;

    if (ft_rank.has_world)
        return next(arguments[0], arguments[1], arguments[2], arguments[3]);
    ft_rank.has_world = ft_rank.initializing = true;
    ft_objects_withdraw_unbacked("MPI");
    result = next(arguments[0], arguments[1], arguments[2], arguments[3]);
    saved = errno;
    if (result == 0 && (ft_abi.world || ft_abi_detect()))
        ft_startup_join();
    else if (result == 0)
        ft_startup_warn_once("this job is not protected: its MPI library is of an unknown kind");
    if (ft_rank.active) {
        watch_for_leaving();
        note_company();
    }
    ft_rank.initializing = false;
    errno = saved;
    return result;
}

int ft_lifecycle_finalize(const char *name)
{
    int (*next)(void) = ft_objects_resolve(name);
    int result;

    if (!ft_rank_is_this_process() || ft_rank.slot->phase != FT_PHASE_RUNNING)
        return next();
    ft_rank.slot->left_at = ft_wall_time();
    ft_periodic_flush_here();
    ft_departure_begin(0);
    enter_phase(FT_PHASE_FINALIZING);
    ft_mailbox_stop();
    result = next();
    if (result != 0 && ft_mpi.Error_string(result, ft_rank.slot->finalize_error, &(int){0}) != 0)
        snprintf(ft_rank.slot->finalize_error, sizeof ft_rank.slot->finalize_error, "error %d",
                 result);
    enter_phase(FT_PHASE_FINALIZED);
    return result;
}

int ft_lifecycle_abort(const char *name, ft_word comm, int code)
{
    static _Thread_local bool aborting FT_STATIC_TLS;
    int (*next)(ft_word, int) = ft_objects_resolve(name);
    struct ft_failure_facts facts = {.kind = FT_CAUSE_ABORT, .code = code};
    struct ft_thread *self;
    bool can_mail;

    if (!ft_rank_is_this_process() || aborting)
        return next(comm, code);
    aborting = true;
    ft_aborting_ask_python(code);
    can_mail = ft_abi.private_comm && ft_rank.number != 0 &&
               ft_rank.slot->phase == FT_PHASE_RUNNING &&
               ft_thread_current->position == FT_OUTSIDE && !ft_failure_declared();
    facts.by_mailbox = can_mail && ft_rank.job->settings.channel == FT_CHANNEL_MAILBOX;
    self = ft_threads_self();
    if (self && facts.by_mailbox)
        ft_registers_capture(&self->registers);
    ft_failure_happen(&facts, NULL);
    if (can_mail && (facts.by_mailbox || ft_rank.slot->hub_missed || ft_failure_guardian_is_gone()))
        ft_mailbox_send();
    ft_abi_abort(next, comm, code);
}
