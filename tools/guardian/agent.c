/*            rescue            stopped           saved              release
 *  WATCHING -------> STOPPING --------> RESCUING ------> REPORTED ----------> RELEASED
 *    |  ^                                                                      |   |
 *    |  +----------------------------------------------------------------------+   | all dead
 *    |                          the ranks outlive FTSHIM_TIMEOUT                   v
 *    +--> SUCCEEDING --> EXITED --(complete)--> ENDING  <--------------------- MOPPING_UP
 */
#include "tools/guardian/agent.h"

#include "store/io.h"
#include "store/log.h"
#include "tools/guardian/evidence.h"
#include "tools/guardian/presence.h"
#include "tools/guardian/uplink.h"
#include "tools/guardian/worker.h"

enum stage {
    WATCHING,
    STOPPING,
    RESCUING,
    REPORTED,
    RELEASED,
    MOPPING_UP,
    SUCCEEDING,
    EXITED,
    ENDING
};

static struct {
    enum stage stage;
    struct ft_stopwatch in_stage;
    struct ft_stopwatch idle;    /* since any host made progress */
    struct ft_stopwatch unmoved; /* since this one did */
    json_t *cause;               /* reported, and not yet answered by a rescue */
    struct ft_stopwatch unanswered;
    json_t *order; /* a rescue that has yet to start */
    json_int_t round;
    enum ft_outlook outlook;
    int64_t grace;
    bool failed;
    bool mopped_up;
    bool complete;
    bool hub_is_silent;
    int64_t save_at; /* 0, or when to stop waiting for the flushes of a save */
    int64_t stacks_by;
    struct ft_stopwatch unfinalized; /* since a rank began to exit after MPI_Finalize had failed */
} agent;

static void enter(enum stage stage)
{
    agent.stage = stage;
    agent.in_stage = agent.idle = agent.unmoved = (struct ft_stopwatch){0};
}

static void say(const char *type)
{
    ft_link_send_new(&ft_uplink, json_pack("{ss}", "type", type));
}

static void note_progress(void)
{
    agent.idle = (struct ft_stopwatch){0};
    FT_EACH_RANK (rank)
        rank->slot->progress++;
}

static void begin_save(void)
{
    agent.save_at = ft_now() + 2 * FT_SECOND;
    FT_EACH_RANK (rank) {
        rank->slot->save++;
        ft_slot_ring(rank->slot);
    }
}

static void release_ranks(void)
{
    FT_EACH_RANK (rank) {
        rank->slot->rescued = rank->slot->released = true;
        ft_slot_ring(rank->slot);
    }
}

static void report_failure(json_t *cause)
{
    ft_link_send_new(&ft_uplink, json_pack("{ss sO}", "type", "failed", "cause", cause));
    agent.failed = true;
    if (!agent.cause && !agent.order && (agent.stage == WATCHING || agent.stage >= SUCCEEDING)) {
        agent.cause = json_incref(cause);
        agent.unanswered = (struct ft_stopwatch){0};
    }
}

static void obey(json_t *message)
{
    if (ft_json_is(message, "type", "rescue")) {
        json_decref(agent.order);
        agent.order = json_incref(message);
        agent.failed = true;
    } else if (ft_json_is(message, "type", "release")) {
        agent.grace = ft_json_number(message, "grace");
        if (agent.stage == REPORTED && ft_json_flag(message, "recorded"))
            ft_worker_acknowledge();
        if (agent.stage >= STOPPING && agent.stage <= REPORTED) {
            enter(RELEASED);
            agent.stacks_by = 0;
        }
    } else if (ft_json_is(message, "type", "progress")) {
        note_progress();
    } else if (ft_json_is(message, "type", "save")) {
        begin_save();
    } else if (ft_json_is(message, "type", "complete")) {
        agent.complete = true;
    } else if (ft_json_is(message, "type", "curious")) {
        FT_EACH_RANK (rank)
            rank->slot->curious = true;
    } else if (ft_json_is(message, "type", "ask")) {
        ft_link_send_new(&ft_uplink, ft_census_tell(message));
    } else if (ft_json_is(message, "type", "proved") && ft_census_still_waits(message)) {
        report_failure(json_object_get(message, "cause"));
    }
}

static bool every_rank(bool (*holds)(const struct ft_local *))
{
    FT_EACH_RANK (rank)
        if (!holds(rank))
            return false;
    return ft_ranks != NULL;
}

static bool is_gone(const struct ft_local *rank)
{
    return rank->dead || rank->slot->phase == FT_PHASE_EXITING;
}

static bool is_harmless(const struct ft_local *rank)
{
    return is_gone(rank) || rank->slot->sealed;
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

/* A hub that is out of reach must not keep this host's files from being saved. */
static void watch_hub(void)
{
    int64_t patience = (int64_t)ft_min(2 * FT_SECOND, ft_guardian.job.settings.timeout / 4);
    bool reached = ft_uplink.fd >= 0;
    bool silent = reached && (ft_uplink.broken ||
                              ft_stopwatch_read(&ft_uplink.silence) > ft_guardian_silence());
    bool rescuing = agent.stage >= STOPPING && agent.stage <= REPORTED;
    bool unanswered = agent.cause && (silent || ft_stopwatch_read(&agent.unanswered) > patience);

    if (!ft_uplink_is_remote())
        return;
    if (silent && !agent.hub_is_silent && !agent.failed && !agent.complete &&
        agent.stage == WATCHING &&
        !(ft_uplink.broken && ft_ranks && ft_ranks->slot->phase >= FT_PHASE_FINALIZING)) {
        ft_log_info("warning: host %s has stopped answering %s; saving the files, and leaving the "
                    "job alone",
                    ft_guardian.job.hub.host, ft_guardian.host);
        begin_save();
    }
    agent.hub_is_silent = silent;
    if (!unanswered &&
        !(silent && (ft_uplink.broken || rescuing || agent.stage == EXITED ||
                     ft_guardian.job.settings.hang_timeout)) &&
        (reached || agent.stage != EXITED))
        return;
    FT_EACH_RANK (rank)
        rank->slot->hub_missed = !reached || unanswered;
    ft_uplink_go_alone();
    if (rescuing && !agent.cause) {
        /* The failure is known, but not to the new hub. */
        agent.cause = ft_ranks_cause(FT_CAUSE_KILLED, -1, NULL);
        json_object_set_new(agent.cause, "presumed", json_true());
    }
}

static void start_rescue(void)
{
    agent.round = ft_json_number(agent.order, "round");
    agent.outlook = ft_json_number(agent.order, "outlook");
    json_decref(agent.order);
    json_decref(agent.cause);
    agent.order = agent.cause = NULL;
    agent.mopped_up = false;
    FT_EACH_RANK (rank) {
        rank->slot->outlook = agent.outlook;
        rank->slot->stop++;
        ft_slot_ring(rank->slot);
    }
    enter(STOPPING);
}

/* A program that never leaves HDF5 is waited for only so long, even if it keeps writing. */
static void watch_progress(void)
{
    static uint64_t seen;
    static int64_t told;
    uint64_t progress = ft_worker_is_busy() ? ft_progress : 0;
    bool patient = ft_stopwatch_read(&agent.in_stage) < 4 * ft_guardian.job.settings.timeout;

    FT_EACH_RANK (rank)
        if (agent.stage == STOPPING)
            progress += rank->slot->own_writes + (patient ? rank->slot->writes : 0);
    if (progress == seen || !progress ||
        ft_now() - told < ft_guardian_tick_ms() * FT_MILLISECOND / 2)
        return;
    seen = progress;
    told = ft_now();
    agent.unmoved = (struct ft_stopwatch){0};
    note_progress();
    say("progress");
}

static void finish_rescue(void)
{
    json_t *message;

    if (!agent.stacks_by)
        agent.stacks_by =
            ft_now() + (int64_t)ft_min(FT_SECOND / 2, ft_guardian.job.settings.timeout / 8);
    if (!ft_evidence_is_complete() && ft_now() < agent.stacks_by)
        return;
    agent.stacks_by = 0;
    message = ft_worker_result();
    json_object_update_new(message, json_pack("{ss sI}", "type", "done", "round", agent.round));
    ft_evidence_add_stacks(message);
    ft_link_send_new(&ft_uplink, message);
    enter(REPORTED);
}

static void resume_ranks(void)
{
    ft_ranks_regain_stderr();
    FT_EACH_RANK (rank) {
        rank->slot->resume = rank->slot->stop;
        rank->slot->released = rank->slot->failure.ready || rank->slot->phase == FT_PHASE_EXITING;
        ft_slot_ring(rank->slot);
    }
    enter(WATCHING);
}

/* While a pipe is open, Hydra adds the ranks that it kills to the job's exit status. */
static void let_go_of_stderr(void)
{
    if (ft_guardian_is_under_hydra())
        dup2(STDIN_FILENO, STDERR_FILENO);
}

/* Where nothing can change any more, the last work is done before the launcher can return. */
static void after_release(bool free)
{
    int64_t elapsed = ft_stopwatch_read(&agent.in_stage);

    if (free && !agent.mopped_up && every_rank(ft_worker_is_settled() ? is_harmless : is_gone)) {
        ft_worker_start(FT_TASK_MOP_UP);
        enter(MOPPING_UP);
        return;
    }
    if (ft_ranks && !ft_ranks->slot->rescued)
        ft_presence_tell_launcher("rescued");
    if (free && agent.outlook != FT_OUTLOOK_GOES_ON && ft_worker_is_settled())
        let_go_of_stderr();
    release_ranks();
    if (free && agent.mopped_up && every_rank(is_gone))
        enter(ENDING);
    else if (agent.grace >= 0 && elapsed >= agent.grace)
        ft_ranks_kill();
    else if (free && agent.grace < 0 && !agent.mopped_up && /* a rollback may be running */
             (agent.outlook == FT_OUTLOOK_GOES_ON || elapsed > ft_guardian.job.settings.timeout))
        resume_ranks();
}

static bool is_finishing(const struct ft_local *rank)
{
    return is_gone(rank) || rank->slot->phase == FT_PHASE_LEFT;
}

static bool has_nothing_to_lose(const struct ft_local *rank)
{
    return is_gone(rank) || !rank->slot->open_files;
}

static struct ft_local *unfinalized_rank(void)
{
    FT_EACH_RANK (rank)
        if (rank->slot->phase == FT_PHASE_EXITING && rank->slot->finalize_error[0] &&
            !rank->slot->released)
            return rank;
    return NULL;
}

/* A rank whose MPI_Finalize has failed, as MPICH's does over an unreceived message, has not taken
 * leave of the launcher. Its exit gets the host's other ranks killed, and the job still exits 0. So
 * it is held until they have finished too, and only if they lose by it is that a failure. */
static void watch_unfinalized(struct ft_local *rank)
{
    bool finishing = every_rank(is_finishing);
    json_t *cause;

    if (!finishing && ft_stopwatch_read(&agent.unfinalized) < ft_guardian.job.settings.timeout / 2)
        return;
    if (finishing && every_rank(has_nothing_to_lose)) {
        FT_EACH_RANK (other)
            other->excused = other->slot->phase == FT_PHASE_LEFT && !other->dead;
        json_decref(ft_guardian_report(
            json_pack("{s[o]}", "warnings",
                      ft_json_format("MPI_Finalize failed on rank %d, so other ranks may never "
                                     "have returned from it: %.500s",
                                     rank->number, rank->slot->finalize_error))));
        return;
    }
    cause = ft_ranks_cause(FT_CAUSE_MPI_ERROR, rank->number, ft_guardian.host);
    json_object_set_new(cause, "message",
                        ft_json_format("MPI_Finalize failed: %.500s", rank->slot->finalize_error));
    report_failure(cause);
    json_decref(cause);
}

static void watch(bool free)
{
    bool all_gone = every_rank(is_gone);

    if (free && !agent.failed && unfinalized_rank())
        watch_unfinalized(unfinalized_rank());
    FT_EACH_RANK (rank)
        if (!all_gone && !agent.cause && ft_ranks_has_succeeded(rank) && !rank->slot->released &&
            !rank->slot->finalize_error[0]) {
            rank->slot->released = true;
            ft_slot_ring(rank->slot);
        }
    if (!free || agent.cause)
        return;
    if (agent.failed && all_gone) {
        agent.grace = -1;
        enter(RELEASED);
    } else if (every_rank(ft_ranks_has_succeeded)) {
        ft_worker_start(FT_TASK_SUCCEED);
        enter(SUCCEEDING);
    } else if (agent.save_at && (every_rank(has_saved) || ft_now() > agent.save_at)) {
        agent.save_at = 0;
        ft_worker_start(FT_TASK_SAVE);
    } else if (!ft_ranks && ft_stopwatch_read(&agent.in_stage) > ft_guardian_silence()) {
        ft_presence_end(false);
        enter(ENDING);
    }
}

static void advance(void)
{
    int64_t timeout = ft_guardian.job.settings.timeout;
    bool free = !ft_worker_is_busy();

    if (agent.order && (free || agent.stage == WATCHING))
        start_rescue();
    switch (agent.stage) {
    case WATCHING:
        watch(free);
        break;
    case STOPPING:
        if (free && (every_rank(has_stopped) || ft_stopwatch_read(&agent.unmoved) > timeout / 2)) {
            ft_worker_start(FT_TASK_RESCUE);
            say("progress");
            note_progress();
            enter(RESCUING);
        }
        break;
    case RESCUING:
        if (free)
            finish_rescue();
        break;
    case REPORTED:
        break;
    case RELEASED:
        after_release(free);
        break;
    case MOPPING_UP:
        agent.mopped_up = free;
        if (free)
            enter(RELEASED);
        break;
    case SUCCEEDING:
        if (free) {
            ft_link_send_new(&ft_uplink, ft_census_beat());
            say("exited");
            if (unfinalized_rank())
                let_go_of_stderr();
            release_ranks(); /* after which Slurm may kill this process */
            enter(EXITED);
        }
        break;
    case EXITED:
        if (agent.complete && !agent.cause) {
            ft_worker_start(FT_TASK_COMPLETE);
            enter(ENDING);
        }
        break;
    case ENDING:
        if (free)
            _exit(0);
        break;
    }
}

/* While it holds the ranks' standard error the launcher waits, so a stuck guardian must let go. */
static void give_up_if_stuck(void)
{
    bool waiting = ft_worker_is_busy() || agent.stage == REPORTED;

    if (!waiting || !(every_rank(is_gone) || agent.stage == RELEASED) ||
        ft_stopwatch_read(&agent.idle) < ft_guardian.job.settings.timeout)
        return;
    ft_log_info(
        "the rescue on %s made no progress within FTSHIM_TIMEOUT; the files stay where they "
        "are for `ftshim recover`",
        ft_guardian.host);
    close(STDERR_FILENO);
    _exit(1);
}

static void listen_to_hub(void)
{
    static int64_t last_beat;

    if (ft_uplink_poll()) {
        if (agent.cause)
            report_failure(agent.cause);
        if (agent.stage == EXITED)
            say("exited");
    }
    for (json_t *message; (message = ft_link_receive(&ft_uplink)); json_decref(message))
        obey(message);
    if (ft_now() - last_beat >= ft_guardian_beat()) {
        last_beat = ft_now();
        ft_link_send_new(&ft_uplink, ft_census_beat());
    }
}

void ft_agent_run(void)
{
    for (enum stage before = WATCHING;;) {
        ft_ranks_wait(ft_link_poll(&ft_uplink), before == agent.stage ? ft_guardian_tick_ms() : 0);
        before = agent.stage;
        listen_to_hub();
        for (json_t *cause; (cause = ft_evidence_next_failure()); json_decref(cause))
            if (agent.stage != RELEASED && agent.stage != MOPPING_UP)
                report_failure(cause);
        watch_hub();
        watch_progress();
        advance();
        ft_stopwatch_read(&agent.idle);
        give_up_if_stuck();
    }
}
