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

void ft_census_send_beat(bool calm)
{
    struct ft_message beat = {.type = FT_SAYS_BEAT, .calm = calm};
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

bool ft_census_look(void)
{
    bool calm = ft_ranks && !ft_guardian.job.settings.hang_timeout;

    FT_EACH_RANK (rank) {
        const struct ft_slot *slot = rank->slot;
        uint64_t call = 2 * slot->activity.calls - (slot->activity.inside != FT_RETURNED) +
                        ((uint64_t)slot->phase << 60);

        if (call != rank->call || !rank->call_since)
            rank->call_since = ft_now();
        rank->call = call;
        calm &= slot->phase == FT_PHASE_RUNNING && !slot->left_at && !slot->shows_waits &&
                !rank->dying && ft_now() - rank->connected > 2 * FT_SECOND;
    }
    return calm;
}

static struct {
    int64_t number, deadline;
} survey;

void ft_census_begin_survey(int64_t number)
{
    survey.number = number;
    survey.deadline = ft_now() + FT_WAIT_SURVEY;
    FT_EACH_RANK (rank) {
        rank->slot->survey++;
        ft_slot_ring(rank->slot);
    }
}

static bool is_surveyed(const struct ft_local *rank)
{
    return rank->dying || rank->slot->surveyed == rank->slot->survey;
}

static void survey_rank(struct ft_message *answer, const struct ft_local *rank)
{
    const struct ft_slot *slot = rank->slot;
    const char *call = ft_ranks_call(rank);

    FT_APPEND(answer->results.whereabouts,
              (struct ft_whereabouts){rank->number, call, ft_ranks_is_inside(rank),
                                      ft_now() - rank->call_since});
    if (slot->ledger_incomplete)
        return;
    if (slot->activity.inside)
        ft_deadlock_read_wait(&answer->waits, slot, rank->number, call);
    if (slot->activity.inside == FT_IN_SEND && slot->wait.ticket == slot->activity.calls &&
        slot->wait.receiver != FT_ANY)
        FT_APPEND(answer->waits, (struct ft_awaited){.rank = rank->number,
                                                     .call = call,
                                                     .kind = FT_NEED_RECEIVER,
                                                     .peer = slot->wait.receiver});
    for (const struct ft_group *group = slot->groups; group < slot->groups + FT_MOST_GROUPS;
         group++)
        if (group->key)
            FT_APPEND(answer->counts,
                      (struct ft_collective_count){rank->number, (int64_t)group->key,
                                                   (int64_t)group->collectives});
}

bool ft_census_advance_survey(void)
{
    struct ft_message answer = {.type = FT_SAYS_SURVEYED, .number = survey.number};

    if (!survey.number || (!ft_ranks_all(is_surveyed) && ft_now() < survey.deadline))
        return survey.number;
    ft_census_look();
    FT_EACH_RANK (rank)
        survey_rank(&answer, rank);
    ft_uplink_send(answer);
    ft_message_free(&answer);
    survey.number = 0;
    return false;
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
