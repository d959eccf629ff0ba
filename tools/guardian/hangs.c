/* Jobs that stand still. Without proof, only a timeout that the user has set may end one. */
#include "tools/guardian/hub.h"
#include "tools/guardian/ranks.h"

#define SUSPICION (60 * FT_SECOND)

struct census {
    int64_t ranks, finalizing, left, finalized, blocked, sessions, joined;
    const struct ft_peer *lingering; /* a host with a rank that is in its destructors */
};

static struct ft_stopwatch stillness;
static struct ft_stopwatch finalizing;
static bool suspected;

void ft_hangs_beat(const json_t *beat)
{
    if (ft_json_flag(beat, "active") || ft_json_flag(beat, "suspended")) {
        stillness = finalizing = (struct ft_stopwatch){0};
        suspected = false;
    }
}

static struct census take_census(void)
{
    struct census census = {0};

    FT_EACH_PEER (peer) {
        census.ranks += ft_json_number(peer->beat, "ranks");
        census.finalizing += ft_json_number(peer->beat, "finalizing");
        census.left += ft_json_number(peer->beat, "left");
        census.finalized += ft_json_number(peer->beat, "finalized");
        census.blocked += ft_json_number(peer->beat, "blocked");
        census.sessions += ft_json_number(peer->beat, "sessions");
        census.joined += ft_json_number(peer->beat, "joined");
        if (json_object_get(peer->beat, "lingering"))
            census.lingering = peer;
    }
    return census;
}

static void watch_finalize(const struct census *census)
{
    static bool warned;
    /* MPI_Finalize may wait for a session or for another job, which may be hard at work. */
    int64_t timeout =
        census->sessions || census->joined ? 0 : ft_guardian.job.settings.finalize_timeout;
    int64_t elapsed = ft_stopwatch_read(&finalizing);
    bool one_to_blame = census->lingering && census->finalizing - census->left == 1;

    if (timeout && elapsed > timeout + ft_guardian_beat())
        ft_hub_fail(ft_ranks_cause(
            FT_CAUSE_FINALIZE_HANG,
            one_to_blame ? (int)ft_json_number(census->lingering->beat, "lingering") : -1,
            one_to_blame ? census->lingering->host : NULL));
    else if (elapsed > SUSPICION && !warned)
        ft_hub_suspect(census->sessions || census->joined
                           ? "the job has been in MPI_Finalize for 60 s"
                           : "the job has been in MPI_Finalize for 60 s (FTSHIM_FINALIZE_TIMEOUT "
                             "would end it)");
    warned |= elapsed > SUSPICION;
}

void ft_hangs_tick(void)
{
    struct census census = take_census();
    int64_t timeout = ft_guardian.job.settings.hang_timeout;
    int64_t still = ft_stopwatch_read(&stillness);
    /* A hub that has lost the others knows that something is wrong. One that never had them does
     * not. */
    bool whole = census.ranks == ft_guardian.job.ranks;

    if (!census.ranks || census.finalized == census.ranks ||
        (!whole && ft_hub.scope != FT_HUB_ORPHAN))
        return;
    if (whole && census.finalizing == census.ranks)
        watch_finalize(&census);
    if (ft_hub.failed)
        return;
    if (timeout && still > timeout + 2 * ft_guardian_beat()) {
        if (!census.joined)
            ft_hub_fail(ft_ranks_cause(FT_CAUSE_HANG, -1, NULL));
        else if (!suspected)
            ft_hub_suspect("the job has done nothing within FTSHIM_HANG_TIMEOUT, but may be "
                           "waiting for another that it is connected to");
        suspected = true;
    } else if (still > SUSPICION && !suspected && census.left && census.blocked &&
               census.blocked + census.finalizing == census.ranks) {
        suspected = true;
        ft_hub_suspect(
            "some ranks are in MPI_Finalize, and all the others have been in one MPI call "
            "for 60 s (FTSHIM_HANG_TIMEOUT would end the job)");
    }
}
