#include "tools/guardian/agent/stages.h"

#include "common/deadlines.h"
#include "common/io.h"
#include "tools/guardian/agent/census.h"
#include "tools/guardian/agent/details.h"
#include "tools/guardian/agent/evidence.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/agent/keeper.h"
#include "tools/guardian/agent/uplink.h"
#include "tools/guardian/agent/worker.h"
#include "tools/guardian/core/guardian.h"

enum { ENTRIES_AT_ONCE = 32 };

static void enter(struct ft_agent *agent, enum ft_stage stage)
{
    agent->stage = stage;
    agent->in_stage = agent->idle = agent->unmoved = (struct ft_stopwatch){0};
}

bool ft_stages_is_rescuing(const struct ft_agent *agent)
{
    return agent->stage == FT_STAGE_STOPPING || agent->stage == FT_STAGE_RESCUING ||
           agent->stage == FT_STAGE_REPORTED;
}

static void note_progress(struct ft_agent *agent, bool is_own)
{
    agent->idle = (struct ft_stopwatch){0};
    FT_EACH_RANK (rank)
        rank->slot->progress++;
    if (is_own)
        ft_uplink_send((struct ft_message){.type = FT_SAYS_PROGRESS});
}

void ft_stages_save(struct ft_agent *agent)
{
    agent->save_at = ft_now() + FT_WAIT_SAVE;
    FT_EACH_RANK (rank) {
        rank->slot->save++;
        ft_slot_ring(rank->slot);
    }
}

void ft_stages_fail(struct ft_agent *agent, const struct ft_cause *cause)
{
    bool is_past_rescue = agent->stage == FT_STAGE_RELEASED || agent->stage == FT_STAGE_MOPPING_UP;

    ft_uplink_send((struct ft_message){
        .type = FT_SAYS_FAILED, .cause = cause, .in_handler = ft_evidence_is_in_handler()});
    agent->failed = true;
    if (!agent->cause && !agent->order.type && !ft_stages_is_rescuing(agent) && !is_past_rescue) {
        agent->cause = cause;
        agent->unanswered = (struct ft_stopwatch){0};
    }
}

void ft_stages_obey(struct ft_agent *agent, const struct ft_message *message)
{
    if (message->type == FT_SAYS_RESCUE) {
        agent->order = *message;
        agent->failed = true;
    } else if (message->type == FT_SAYS_RELEASE) {
        agent->grace = message->grace;
        if (agent->stage == FT_STAGE_REPORTED && message->recorded)
            ft_worker_acknowledge();
        if (ft_stages_is_rescuing(agent)) {
            enter(agent, FT_STAGE_RELEASED);
            agent->stacks_by = 0;
        }
    } else if (message->type == FT_SAYS_PROGRESS) {
        note_progress(agent, false);
    } else if (message->type == FT_SAYS_SAVE) {
        ft_stages_save(agent);
    } else if (message->type == FT_SAYS_COMPLETE) {
        agent->complete = true;
    }
}

static bool is_harmless(const struct ft_local *rank)
{
    return ft_ranks_is_gone(rank) || rank->slot->sealed;
}

static bool has_stopped(const struct ft_local *rank)
{
    return rank->dead || rank->slot->sealed || !rank->slot->sentinel ||
           rank->slot->stopped == rank->slot->stop;
}

static bool has_saved(const struct ft_local *rank)
{
    return rank->dead || rank->slot->saved == rank->slot->save;
}

static void start_rescue(struct ft_agent *agent)
{
    agent->round = agent->order.number;
    agent->culprit = agent->order.culprit;
    agent->after_rescue = agent->order.after_rescue;
    agent->order.type = FT_SAYS_NOTHING;
    agent->cause = NULL;
    agent->mopped_up = false;
    FT_EACH_RANK (rank) {
        rank->slot->after_rescue = agent->after_rescue;
        rank->slot->is_deadlocked = agent->order.is_deadlock;
        rank->slot->stop++;
        ft_slot_ring(rank->slot);
    }
    enter(agent, FT_STAGE_STOPPING);
}

static void watch_progress(struct ft_agent *agent)
{
    uint64_t progress = ft_worker_is_busy() ? ft_progress : 0;
    bool counts_writes =
        ft_stopwatch_read(&agent->in_stage) < FT_WAIT_BUSY_WRITER(ft_guardian_timeout());

    FT_EACH_RANK (rank)
        if (agent->stage == FT_STAGE_STOPPING)
            progress += rank->slot->own_writes + (counts_writes ? rank->slot->writes : 0);
    if (progress == agent->progress || !progress ||
        ft_now() - agent->told < FT_TICK(ft_guardian_timeout()) / 2)
        return;
    agent->progress = progress;
    agent->told = ft_now();
    agent->unmoved = (struct ft_stopwatch){0};
    note_progress(agent, true);
}

/* In parts, so that neither end holds a long list as JSON. */
static void send_entries(struct ft_entries entries, bool are_companions)
{
    for (size_t first = 0; first < entries.count; first += ENTRIES_AT_ONCE) {
        struct ft_message part = {.type = FT_SAYS_RESULTS};

        *(are_companions ? &part.results.companions : &part.results.files) = (struct ft_entries){
            entries.items + first, ft_min(ENTRIES_AT_ONCE, entries.count - first)};
        ft_uplink_send(part);
    }
}

void ft_stages_tell_exceptions(void)
{
    for (const struct ft_exception *exception; (exception = ft_details_next_exception());)
        ft_uplink_send((struct ft_message){.type = FT_SAYS_RAISED, .exception = exception});
}

static void finish_rescue(struct ft_agent *agent)
{
    const struct ft_run *results = ft_worker_result();
    struct ft_message done = {.type = FT_SAYS_DONE,
                              .number = agent->round,
                              .results = {.left_behind = results->left_behind,
                                          .problems = results->problems,
                                          .fast_path = results->fast_path}};

    if (!agent->stacks_by)
        agent->stacks_by = ft_now() + FT_WAIT_STACKS(ft_guardian_timeout());
    if (!ft_details_is_complete() && ft_now() < agent->stacks_by)
        return;
    agent->stacks_by = 0;
    ft_stages_tell_exceptions();
    send_entries(results->files, false);
    send_entries(results->companions, true);
    ft_details_add(&done, agent->culprit);
    ft_uplink_send(done);
    FT_CLEAR(done.results.stacks);
    FT_CLEAR(done.results.modules);
    enter(agent, FT_STAGE_REPORTED);
}

static void release_ranks(void)
{
    FT_EACH_RANK (rank) {
        rank->slot->rescued = rank->slot->released = true;
        ft_slot_ring(rank->slot);
    }
}

static void resume_ranks(struct ft_agent *agent)
{
    FT_INVARIANT("protocol 5", !ft_worker_is_busy());
    ft_ranks_regain_stderr();
    ft_keeper_resume();
    FT_EACH_RANK (rank) {
        rank->slot->resume = rank->slot->stop;
        rank->slot->released = rank->slot->failure.ready || rank->slot->phase == FT_PHASE_EXITING;
        ft_slot_ring(rank->slot);
    }
    enter(agent, FT_STAGE_WATCHING);
}

/* Where nothing can change any more, the last work is done before the launcher can return. */
static void after_release(struct ft_agent *agent, bool free)
{
    int64_t elapsed = ft_stopwatch_read(&agent->in_stage);

    if (free && !agent->mopped_up &&
        ft_ranks_all(ft_worker_is_settled() ? is_harmless : ft_ranks_is_gone)) {
        ft_worker_start(FT_TASK_MOP_UP);
        enter(agent, FT_STAGE_MOPPING_UP);
        return;
    }
    if (ft_ranks && !ft_ranks->slot->rescued)
        ft_heartbeat_tell_launcher("rescued");
    if (free && agent->after_rescue != FT_JOB_GOES_ON && ft_worker_is_settled())
        ft_ranks_let_go_of_stderr();
    release_ranks();
    if (free && agent->mopped_up && ft_ranks_all(ft_ranks_is_gone))
        enter(agent, FT_STAGE_ENDING);
    else if (agent->grace >= 0 && elapsed >= agent->grace)
        ft_ranks_kill();
    else if (free && agent->grace < 0 && !agent->mopped_up &&
             (agent->after_rescue == FT_JOB_GOES_ON ||
              elapsed > FT_WAIT_TEARDOWN(ft_guardian_timeout())))
        resume_ranks(agent);
}

static void watch(struct ft_agent *agent, bool free)
{
    const struct ft_local *unfinalized = free && !agent->failed ? ft_ranks_unfinalized() : NULL;
    const struct ft_cause *cause = unfinalized ? ft_evidence_of_unfinalized(unfinalized) : NULL;
    bool all_gone = ft_ranks_all(ft_ranks_is_gone);

    if (cause)
        ft_stages_fail(agent, cause);
    FT_EACH_RANK (rank)
        if (!all_gone && !agent->cause && ft_ranks_has_succeeded(rank) && !rank->slot->released &&
            !rank->slot->finalize_error[0]) {
            rank->slot->released = true;
            ft_slot_ring(rank->slot);
        }
    if (!free || agent->cause)
        return;
    if (agent->failed && all_gone) {
        agent->grace = -1;
        enter(agent, FT_STAGE_RELEASED);
    } else if (ft_ranks_all(ft_ranks_has_succeeded)) {
        ft_worker_start(FT_TASK_SUCCEED);
        enter(agent, FT_STAGE_SUCCEEDING);
    } else if (agent->save_at && (ft_ranks_all(has_saved) || ft_now() > agent->save_at)) {
        agent->save_at = 0;
        ft_worker_start(FT_TASK_SAVE);
    } else if (!ft_ranks &&
               ft_stopwatch_read(&agent->in_stage) > FT_WAIT_SILENCE(ft_guardian_timeout())) {
        ft_heartbeat_end(false);
        enter(agent, FT_STAGE_ENDING);
    }
}

static void exit_ranks(struct ft_agent *agent)
{
    ft_census_send_beat(false);
    ft_uplink_send((struct ft_message){.type = FT_SAYS_EXITED});
    if (ft_ranks_unfinalized())
        ft_ranks_let_go_of_stderr();
    release_ranks(); /* after which Slurm may kill this process */
    enter(agent, FT_STAGE_EXITED);
}

void ft_stages_advance(struct ft_agent *agent)
{
    bool free = !ft_worker_is_busy();
    enum ft_stage stage;

    watch_progress(agent);
    if (agent->order.type && (free || agent->stage == FT_STAGE_WATCHING))
        start_rescue(agent);
    stage = agent->stage;
    if (stage == FT_STAGE_WATCHING) {
        watch(agent, free);
    } else if (stage == FT_STAGE_RELEASED) {
        after_release(agent, free);
    } else if (stage == FT_STAGE_STOPPING && free &&
               (ft_ranks_all(has_stopped) ||
                ft_stopwatch_read(&agent->unmoved) > FT_WAIT_SENTINELS(ft_guardian_timeout()))) {
        ft_worker_start(FT_TASK_RESCUE);
        note_progress(agent, true);
        enter(agent, FT_STAGE_RESCUING);
    } else if (stage == FT_STAGE_RESCUING && free) {
        finish_rescue(agent);
    } else if (stage == FT_STAGE_MOPPING_UP && free) {
        agent->mopped_up = true;
        enter(agent, FT_STAGE_RELEASED);
    } else if (stage == FT_STAGE_SUCCEEDING && free) {
        exit_ranks(agent);
    } else if (stage == FT_STAGE_EXITED && agent->complete && !agent->cause) {
        ft_worker_start(FT_TASK_COMPLETE);
        enter(agent, FT_STAGE_ENDING);
    }
}
