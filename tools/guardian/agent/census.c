#include "tools/guardian/agent/census.h"

#include "common/deadlines.h"
#include "common/hash.h"
#include "tools/deadlock/survey.h"
#include "tools/guardian/agent/mirroring.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/agent/uplink.h"
#include "tools/guardian/core/guardian.h"
#include "tools/support/process.h"

#define CHATTER 4096 /* bytes that MPI's own threads may move */

/* BYTES is what the rank had read and written by the last time, and is brought up to date. */
static bool has_done_io(const struct ft_local *rank, int64_t *bytes)
{
    int64_t now = ft_process_traffic(rank->pid, (pid_t)rank->slot->sentinel);
    int64_t before = *bytes;

    if (now >= 0)
        *bytes = now;
    return now - before >= CHATTER;
}

static uint64_t position_of(const struct ft_slot *slot)
{
    return 2 * slot->activity.calls - ft_activity_is_blocking(&slot->activity) +
           ((uint64_t)slot->phase << 60);
}

/* One MPI call can move data for hours, and so can a rank that writes with no MPI call at all. */
static bool has_moved(struct ft_local *rank)
{
    uint64_t activity = position_of(rank->slot) + rank->slot->writes;
    bool moved = activity != rank->activity;

    rank->activity = activity;
    return moved || has_done_io(rank, &rank->traffic);
}

static bool is_waiting(const struct ft_local *rank)
{
    return !rank->dying && !ft_phase_has_left(rank->slot->phase) &&
           (rank->polls || ft_activity_is_blocking(&rank->slot->activity));
}

/* A large job's hub should not be asked to look into every wait for a checkpoint. */
static bool stands_still(const struct ft_local *rank)
{
    bool is_gone = rank->dying || ft_phase_has_left(rank->slot->phase);

    return is_gone || (is_waiting(rank) && ft_now() - rank->call_since >=
                                               FT_WAIT_LASTING * (ft_guardian_is_large() ? 3 : 1));
}

static void count_rank(struct ft_message *beat, struct ft_local *rank)
{
    struct ft_census *census = &beat->census;
    enum ft_phase phase = rank->slot->phase;

    beat->active |= has_moved(rank);
    if (phase == FT_PHASE_FINALIZING)
        census->lingering = rank->number;
    census->ranks++;
    census->sessions += rank->slot->has_session;
    census->joined += rank->slot->has_other_job;
    census->finalizing += phase != FT_PHASE_RUNNING;
    census->left += ft_phase_has_left(phase);
    census->finalized += ft_phase_has_finalized(phase);
    census->blocked += is_waiting(rank) && !rank->polls && phase == FT_PHASE_RUNNING;
    census->waiting += is_waiting(rank) && stands_still(rank);
}

static int64_t digest_of_standstill(void)
{
    uint64_t digest = 0;

    FT_EACH_RANK (rank)
        if (stands_still(rank))
            digest += XXH3_64bits_withSeed(&rank->call, sizeof rank->call,
                                           4 * rank->number + 2 * rank->is_suspended + rank->dying);
    return (int64_t)(digest >> 24); /* so that all hosts' can be added */
}

static int64_t told_standstill;
static struct ft_sync_state told_sync;

void ft_census_send_beat(bool calm)
{
    struct ft_message beat = {.type = FT_SAYS_BEAT, .calm = calm};

    FT_EACH_RANK (rank)
        count_rank(&beat, rank);
    FT_EACH_RANK (rank)
        rank->is_suspended = !beat.active && !rank->dead && ft_process_examine(rank->pid).suspended;
    FT_EACH_RANK (rank)
        beat.active |= rank->is_suspended;
    beat.sync = told_sync = ft_mirroring_state();
    beat.census.standstill = told_standstill = digest_of_standstill();
    ft_uplink_send(beat);
}

/* Buffering a message takes new pages, and a rank that is swapped out or starved does not run. */
static void watch_quiet(struct ft_local *rank)
{
    struct ft_thread_use use = ft_process_main_thread(rank->pid);
    bool has_run = use.is_asleep || (use.is_runnable && use.time != rank->use.time);
    bool is_soon = ft_now() - rank->use_seen < FT_SECOND / 2;

    if (is_soon && rank->quiet_since)
        return;
    if (has_done_io(rank, &rank->quiet_traffic) || use.faults != rank->use.faults || !has_run ||
        !rank->quiet_since)
        rank->quiet_since = ft_now();
    rank->use = use;
    rank->use_seen = ft_now();
}

static int64_t quiet_for(const struct ft_local *rank)
{
    if (position_of(rank->slot) != rank->call)
        return 0;
    if (rank->dying)
        return INT64_MAX;
    return rank->quiet_since ? rank->use_seen - rank->quiet_since : 0;
}

bool ft_census_look(void)
{
    const struct ft_settings *settings = &ft_guardian.job.settings;
    struct ft_sync_state sync;
    bool calm = ft_ranks && !settings->hang_timeout &&
                (!settings->stall_warning || settings->stall_warning >= FT_WAIT_SUSPICION);

    FT_EACH_RANK (rank) {
        const struct ft_slot *slot = rank->slot;
        uint64_t call = position_of(slot);

        if (call != rank->call || !rank->call_since) {
            rank->call_since = ft_now();
            rank->quiet_since = 0;
            rank->polled_at = 0;
        } else if (slot->activity.polls != rank->polls_seen) {
            rank->polled_at = ft_now();
        }
        rank->polls = rank->polled_at && ft_now() - rank->polled_at < FT_WAIT_NEXT_POLL;
        rank->call = call;
        rank->polls_seen = slot->activity.polls;
        if (!rank->dying && ft_now() - rank->call_since > FT_SECOND / 2 &&
            (is_waiting(rank) || slot->phase != FT_PHASE_RUNNING))
            watch_quiet(rank);
        calm &= slot->phase == FT_PHASE_RUNNING && !slot->left_at && !rank->dying &&
                ft_now() - rank->connected > 2 * FT_SECOND;
    }
    sync = ft_mirroring_state();
    return calm && digest_of_standstill() == told_standstill && sync.number == told_sync.number &&
           !sync.estimate == !told_sync.estimate;
}

static struct {
    int64_t number, most, deadline;
} survey;

void ft_census_begin_survey(const struct ft_message *order)
{
    survey.number = order->number;
    survey.most = order->most;
    survey.deadline = ft_now() + FT_WAIT_SURVEY;
    FT_EACH_RANK (rank) {
        rank->ticket = rank->slot->activity.calls;
        rank->slot->survey++;
        ft_slot_ring(rank->slot);
    }
}

static bool is_surveyed(const struct ft_local *rank)
{
    return rank->dying || rank->slot->surveyed == rank->slot->survey;
}

/* The sentinel's answer holds only if the rank was in its call before. One that is stopped may be
 * about to be changed by a debugger. */
static struct ft_seen_rank look_at(const struct ft_local *rank)
{
    struct ft_seen_rank seen = ft_survey_glance(rank->slot, rank->number, rank->polls);
    struct ft_process process =
        rank->dying ? (struct ft_process){0} : ft_process_examine(rank->pid);

    if (rank->dying && seen.standing != FT_LEFT)
        seen.standing = FT_DEAD;
    else if (seen.standing == FT_BLOCKED &&
             (!is_surveyed(rank) || process.suspended || seen.ticket != rank->ticket))
        seen.standing = FT_WORKING;
    seen.lasted = ft_now() - rank->call_since;
    seen.quiet_for = quiet_for(rank);
    seen.host = ft_hash_text(ft_guardian.host, 0);
    seen.is_traced = seen.standing == FT_BLOCKED && ft_process_is_traced(rank->pid);
    return seen;
}

static void send_survey(int64_t number, struct ft_survey *found)
{
    struct ft_message answer = {
        .type = FT_SAYS_SURVEYED, .number = number, .packed = ft_survey_pack(found)};

    ft_uplink_send(answer);
    ft_message_free(&answer);
    ft_survey_free(found);
}

bool ft_census_advance_survey(void)
{
    struct ft_survey found = {0};

    if (!survey.number || (!ft_ranks_all(is_surveyed) && ft_now() < survey.deadline))
        return survey.number;
    FT_EACH_RANK (rank)
        ft_survey_add_waits(&found, rank->slot, look_at(rank), ft_guardian.job.ranks, survey.most);
    send_survey(survey.number, &found);
    survey.number = 0;
    return false;
}

void ft_census_count(const struct ft_message *question)
{
    struct ft_survey asked = {0};
    struct ft_survey found = {0};

    ft_survey_unpack(&asked, question->packed);
    FT_EACH_RANK (rank)
        ft_survey_add_counts(&found, rank->slot, rank->number, ft_guardian.job.ranks, &asked,
                             question->most);
    send_survey(question->number, &found);
    ft_survey_free(&asked);
}
