#include "tools/guardian/agent/evidence.h"

#include <signal.h>
#include <string.h>

#include "common/cgroup.h"
#include "common/deadlines.h"
#include "tools/guardian/agent/details.h"
#include "tools/guardian/core/guardian.h"
#include "tools/report/describe.h"

/* The count of a second or two ago, since the kernel raises it just before the kill. */
static bool memory_kill_is_recent(void)
{
    static int64_t counts[2] = {-1, -1};
    static int64_t sampled;

    if (ft_now() - sampled > FT_SECOND) {
        counts[0] = counts[1];
        counts[1] = ft_cgroup_memory_kills();
        counts[0] = counts[0] < 0 ? counts[1] : counts[0];
        sampled = ft_now();
    }
    FT_EACH_RANK (rank)
        if (rank->dead && !rank->reported)
            return counts[0] >= 0 && ft_cgroup_memory_kills() > counts[0];
    return false;
}

static const struct ft_cause *declared(const struct ft_failure *failure)
{
    enum ft_cause_kind kind = (unsigned)failure->kind < FT_CAUSE_KINDS
                                  ? (enum ft_cause_kind)failure->kind
                                  : FT_CAUSE_KILLED;
    struct ft_cause cause = ft_cause_new(kind, failure->from_outside ? FT_NONE : failure->rank,
                                         ft_format("%.*s", FT_HOST_SIZE, failure->host));

    cause.signal_number = failure->signal;
    if (failure->signal)
        cause.signal = ft_details_signal(failure->signal);
    else
        cause.code = failure->code;
    cause.message = ft_format("%.*s", (int)sizeof failure->message, failure->message);
    cause.finalized = failure->finalized;
    cause.in_finalize = failure->in_finalize;
    cause.backtrace = ft_details_frames(&failure->trace, NULL);
    return ft_cause_keep(cause);
}

/* Some errors pass every handler, above all in MPI_Finalize. MPICH prints them, and has the
 * launcher kill the job. */
static const struct ft_cause *error_behind_kill(void)
{
    FT_EACH_RANK (rank) {
        const char *error = strstr(ft_details_output(rank), "): Fatal error in ");
        struct ft_cause cause = ft_cause_new(FT_CAUSE_MPI_ERROR, rank->number, ft_guardian.host);

        if (!error)
            continue;
        cause.message = ft_format("%.500s", error + strlen("): "));
        cause.in_finalize =
            rank->slot->phase == FT_PHASE_FINALIZING || rank->slot->phase == FT_PHASE_LEFT;
        return ft_cause_keep(cause);
    }
    return NULL;
}

static const struct ft_cause *silent_death(const struct ft_local *rank, bool out_of_memory)
{
    struct ft_cause cause =
        ft_cause_new(rank->replaced ? FT_CAUSE_EXIT : FT_CAUSE_KILLED,
                     rank->first_to_die ? rank->number : FT_NONE, ft_guardian.host);

    cause.seen_on = ft_guardian.host;
    cause.out_of_memory = out_of_memory && !rank->replaced;
    cause.finalized = ft_phase_has_finalized(rank->slot->phase);
    return ft_cause_keep(cause);
}

/* A launcher asks the others to stop once one rank has died, so it counts only if every rank that
 * has died was asked. */
static bool was_asked_to_stop(const struct ft_local *vanished)
{
    FT_EACH_RANK (rank)
        if (rank->dying && !ft_ranks_has_succeeded(rank) && !rank->slot->words.stop_request)
            return false;
    return vanished->slot->words.stop_request && !vanished->replaced;
}

static const struct ft_cause *kill_after_request(const struct ft_local *rank)
{
    const struct ft_words *words = &rank->slot->words;
    struct ft_cause cause = ft_cause_new(FT_CAUSE_TERMINATED, FT_NONE, ft_guardian.host);

    cause.signal_number = words->stop_request;
    cause.signal = ft_details_signal(words->stop_request);
    cause.message = ft_format("the program caught that and was killed %s later",
                              ft_describe_duration(ft_now() - words->stop_requested_at));
    return ft_cause_keep(cause);
}

/* The first to die may be the slowest to be torn down, so its watcher is waited for. */
static bool is_still_dying(void)
{
    FT_EACH_RANK (rank)
        if (!rank->dead && rank->dying)
            return true;
    return false;
}

/* Open MPI asks the others to stop as soon as one has died, and they may be quicker to tell of it.
 */
static bool may_follow_a_death(const struct ft_failure *failure)
{
    FT_EACH_RANK (rank) {
        bool dies_without_a_word = rank->dying && !rank->reported && !rank->slot->failure.ready;
        bool may_be_first = !rank->dead || rank->first_to_die;

        if (failure->from_outside && dies_without_a_word && may_be_first &&
            !ft_ranks_has_succeeded(rank))
            return true;
    }
    return false;
}

/* A rank that said why it fails comes before one that the launcher then killed. */
const struct ft_cause *ft_evidence_next_failure(void)
{
    bool out_of_memory = memory_kill_is_recent();
    struct ft_local *vanished = NULL;

    FT_EACH_RANK (rank) {
        const struct ft_slot *slot = rank->slot;

        if (slot->relayed.ready && !rank->relay_reported) {
            rank->relay_reported = true;
            return declared(&slot->relayed);
        }
        if (rank->reported || (slot->failure.ready && may_follow_a_death(&slot->failure)))
            continue;
        if (slot->failure.ready && (!slot->failure.by_mailbox || rank->dying)) {
            rank->reported = true;
            return declared(&slot->failure);
        }
        if (rank->dead && !ft_ranks_has_succeeded(rank) && (!vanished || rank->first_to_die))
            vanished = rank;
    }
    FT_EACH_RANK (rank)
        if (vanished && !rank->reported && rank->slot->failure.ready &&
            !may_follow_a_death(&rank->slot->failure)) {
            rank->reported = true;
            return declared(&rank->slot->failure);
        }
    if (!vanished || (!vanished->first_to_die && is_still_dying()))
        return NULL;
    vanished->reported = true;
    if (error_behind_kill())
        return error_behind_kill();
    return !out_of_memory && was_asked_to_stop(vanished) ? kill_after_request(vanished)
                                                         : silent_death(vanished, out_of_memory);
}

static bool is_finishing(const struct ft_local *rank)
{
    return ft_ranks_is_gone(rank) || rank->slot->phase == FT_PHASE_LEFT;
}

static bool has_nothing_to_lose(const struct ft_local *rank)
{
    return ft_ranks_is_gone(rank) || !rank->slot->open_files;
}

static bool is_detached(const struct ft_local *rank)
{
    return ft_ranks_is_gone(rank) || rank->slot->detached_for || !ft_guardian_is_under_hydra();
}

/* A rank whose MPI_Finalize has failed, as MPICH's does over an unreceived message, has not taken
 * leave of the launcher. Its exit gets the host's other ranks killed, and the job still exits 0. So
 * it is held until they have finished too. */
const struct ft_cause *ft_evidence_of_unfinalized(const struct ft_local *rank)
{
    static struct ft_stopwatch held;
    struct ft_cause cause = ft_cause_new(FT_CAUSE_MPI_ERROR, rank->number, ft_guardian.host);
    bool finishing = ft_ranks_all(is_finishing);
    bool has_time = ft_stopwatch_read(&held) < FT_WAIT_UNFINALIZED(ft_guardian_timeout());

    if (!finishing && has_time)
        return NULL;
    cause.message = ft_format("MPI_Finalize failed: %.500s", rank->slot->finalize_error);
    if (!finishing || !ft_ranks_all(has_nothing_to_lose))
        return ft_cause_keep(cause);
    FT_EACH_RANK (other)
        if (!is_detached(other) && !atomic_exchange(&other->slot->detach_for, rank->pid))
            ft_slot_ring(other->slot);
    if (!ft_ranks_all(is_detached) && has_time)
        return NULL;
    FT_EACH_RANK (other)
        other->excused = other->slot->phase == FT_PHASE_LEFT && !other->dead;
    ft_guardian_warn_in_report(ft_format(
        "MPI_Finalize failed on rank %d, so other ranks may never have returned from it: %.500s",
        rank->number, rank->slot->finalize_error));
    return NULL;
}

bool ft_evidence_is_in_handler(void)
{
    FT_EACH_RANK (rank)
        if (rank->slot->failure.ready && rank->slot->failure.in_handler)
            return true;
    return false;
}
