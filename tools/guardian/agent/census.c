#include "tools/guardian/agent/census.h"

#include "common/deadlines.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/agent/uplink.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/deadlock.h"
#include "tools/support/process.h"

/* One MPI call can move data for hours, and so can a rank that writes with no MPI call at all. */
static bool does_io(struct ft_local *rank)
{
    const struct ft_settings *settings = &ft_guardian.job.settings;
    const int64_t chatter = 4096; /* of MPI's own threads */
    int64_t before = rank->traffic;
    int64_t now = settings->hang_timeout || settings->finalize_timeout
                      ? ft_process_traffic(rank->pid, (pid_t)rank->slot->sentinel)
                      : -1;

    if (now >= 0)
        rank->traffic = now;
    return now - before >= chatter;
}

static bool has_moved(struct ft_local *rank)
{
    const struct ft_slot *slot = rank->slot;
    uint64_t activity = 2 * slot->activity.calls - (slot->activity.inside != FT_RETURNED) +
                        slot->writes + slot->phase;
    bool moved = activity != rank->activity;

    rank->activity = activity;
    if (moved)
        rank->same_call = (struct ft_stopwatch){0};
    return moved;
}

static void count_rank(struct ft_message *beat, struct ft_local *rank)
{
    struct ft_census *census = &beat->census;
    enum ft_phase phase = rank->slot->phase;
    bool blocked = rank->slot->activity.inside && !rank->dead;

    beat->active |= has_moved(rank);
    beat->active |= does_io(rank);
    if (phase == FT_PHASE_FINALIZING)
        census->lingering = rank->number;
    census->ranks++;
    census->sessions += rank->slot->has_session;
    census->joined += rank->slot->has_other_job;
    census->finalizing += phase != FT_PHASE_RUNNING;
    census->left += ft_phase_has_left(phase);
    census->closing += rank->slot->closing_group != 0;
    census->finalized += ft_phase_has_finalized(phase);
    census->blocked += blocked && phase == FT_PHASE_RUNNING;
    if (ft_stopwatch_read(&rank->same_call) > FT_WAIT_LASTING && blocked &&
        !ft_phase_has_left(phase))
        ft_deadlock_read_wait(&beat->waits, rank->slot, rank->number, ft_ranks_call(rank));
}

void ft_census_send_beat(void)
{
    struct ft_message beat = {.type = FT_SAYS_BEAT};
    bool timed;

    FT_EACH_RANK (rank)
        count_rank(&beat, rank);
    timed = ft_guardian.job.settings.hang_timeout || beat.census.finalizing || beat.waits.count;
    FT_EACH_RANK (rank)
        if (timed && !rank->dead && rank->same_call.elapsed &&
            ft_process_examine(rank->pid).suspended) {
            beat.active = true;
            beat.waits.count = 0;
            break;
        }
    ft_uplink_send(beat);
    ft_message_free(&beat);
}

void ft_census_answer(const struct ft_message *question)
{
    struct ft_message answer = {.type = FT_SAYS_SHARES, .number = question->number};

    FT_EACH (need, question->waits) {
        struct ft_share sum = {0};

        FT_EACH_RANK (rank)
            if (need->rank >= 0 && need->rank < ft_guardian.job.ranks)
                ft_deadlock_add(
                    &sum, ft_deadlock_share(rank->slot, rank->number, ft_guardian.host, need));
        sum.need = need - question->waits.items;
        if (sum.departed)
            FT_APPEND(answer.shares, sum);
    }
    ft_uplink_send(answer);
    ft_message_free(&answer);
}

bool ft_census_still_waits(const struct ft_message *proved)
{
    FT_EACH_RANK (rank)
        if (proved->cause && rank->number == proved->cause->waiting_rank)
            return rank->slot->activity.inside && !rank->slot->ledger_incomplete &&
                   rank->slot->activity.calls == (uint64_t)proved->number;
    return false;
}
