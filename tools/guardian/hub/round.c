#include "tools/guardian/hub/round.h"

#include "common/deadlines.h"
#include "common/io.h"
#include "common/log.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/inquiry.h"
#include "tools/guardian/hub/stall.h"
#include "tools/guardian/hub/telling.h"
#include "tools/policy/policy.h"
#include "tools/report/batch.h"
#include "tools/report/describe.h"
#include "tools/report/names.h"
#include "tools/report/report.h"
#include "tools/report/story.h"
#include "tools/report/waits.h"
#include "tools/rescue/dependents.h"
#include "tools/rescue/references.h"

/*          a failure:              every host is done or silent:
 *          order the rescue        write the report
 *   IDLE -----------------> GATHERING -----------------> POLICIES
 *    ^                                                      |
 *    +------------ they have ended: release the ranks ------+
 */
enum state { IDLE, GATHERING, POLICIES };

static struct {
    enum state state; /* only enter() changes it */
    int number;
    struct ft_cause cause;
    struct ft_run news;
    const struct ft_cause *evidence; /* of the cause's rank */
    bool in_handler;                 /* so that may show an earlier cause */
    bool recorded;                   /* the report has the hosts' results */
    bool moved;                      /* since the ranks were last told so */
    int64_t started;
    int64_t told;
    struct ft_stopwatch idle;
    bool is_deadlocked; /* perhaps after another failure */
    bool is_waiting;    /* the job stood still, and the last inquiry says how */
    bool tells_restart_point, runs_policies;
    _Atomic bool policies_ended;
} current;

bool ft_round_is_running(void)
{
    return current.state != IDLE;
}

bool ft_round_is_finishing(void)
{
    return current.state == POLICIES;
}

bool ft_round_has_begun(void)
{
    return current.number;
}

void ft_round_progress(void)
{
    current.idle = (struct ft_stopwatch){0};
    current.moved = true;
}

static bool is_kind(enum ft_cause_kind kind)
{
    return current.cause.kind == kind;
}

static bool is_ended_by_ftshim(void)
{
    return current.is_deadlocked || is_kind(FT_CAUSE_HANG) || is_kind(FT_CAUSE_FINALIZE_HANG);
}

/* A kill or a request to stop may turn out to have come to several ranks at once. */
static bool may_be_shared(void)
{
    return current.number == 1 && (is_kind(FT_CAUSE_KILLED) || is_kind(FT_CAUSE_TERMINATED));
}

static enum ft_after_rescue after_rescue(void)
{
    if (is_ended_by_ftshim() || is_kind(FT_CAUSE_ABORT) || is_kind(FT_CAUSE_MPI_ERROR))
        return FT_JOB_ENDS;
    return current.cause.finalized && is_kind(FT_CAUSE_EXIT) ? FT_JOB_GOES_ON : FT_JOB_LIKELY_ENDS;
}

bool ft_round_has_ended_job(void)
{
    return ft_round_has_begun() && after_rescue() == FT_JOB_ENDS;
}

void ft_round_order(struct ft_peer *peer)
{
    if (current.state != GATHERING)
        return;
    peer->awaited = true;
    ft_link_send(&peer->link, &(struct ft_message){.type = FT_SAYS_RESCUE,
                                                   .number = current.number,
                                                   .after_rescue = after_rescue(),
                                                   .culprit = current.cause.rank,
                                                   .is_deadlock = is_kind(FT_CAUSE_DEADLOCK)});
}

/* Returns whether the cause is the job's: another hub may have recorded the real one already. */
static bool record(void)
{
    const struct ft_cause *stored = NULL;

    current.news.outcome = FT_RUN_FAILED;
    current.recorded = ft_guardian_report(&current.news, &stored);
    return !stored || ft_same(stored->witness, current.cause.witness);
}

/* A job that outlives its rescue keeps the cause as it was told then. */
static void tell_cause(bool asks_batch_system)
{
    struct ft_cause told = ft_telling_of(current.cause, current.evidence);

    if (asks_batch_system)
        ft_batch_explain(&told, ft_guardian.base.batch_job, FT_WAIT_BATCH(ft_guardian_timeout()));
    current.news.cause = ft_cause_keep(told);
}

static void begin(void)
{
    bool is_ours;

    current.started = ft_now();
    current.number++;
    ft_round_progress();
    if (current.number == 1 && is_kind(FT_CAUSE_HANG))
        ft_inquiry_start(FT_INQUIRY_FOR_REPORT);
    if (current.number == 1) {
        current.news.stalled_since = ft_stall_since();
        current.is_waiting =
            ft_stall_since() || is_kind(FT_CAUSE_HANG) || is_kind(FT_CAUSE_DEADLOCK);
    } else if (current.is_deadlocked) {
        ft_log_info(
            "the ranks that are left wait for one that has failed, so the job is being ended");
    }
    FT_EACH_PEER (peer) {
        ft_round_order(peer);
    }
    if (current.number == 1)
        tell_cause(false);
    is_ours = record();
    if (is_ours && current.number == 1 && !may_be_shared() && !current.in_handler)
        ft_telling_announce(current.news.cause);
}

void ft_round_results(const struct ft_message *message)
{
    if (current.state == GATHERING)
        ft_run_add_results(&current.news, &message->results);
}

void ft_round_done(struct ft_peer *peer, const struct ft_message *message)
{
    if (current.state != GATHERING || message->number != current.number)
        return;
    peer->awaited = false;
    ft_round_progress();
    ft_run_add_results(&current.news, &message->results);
    if (current.number > 1)
        return;
    FT_EXTEND(current.news.stacks, message->results.stacks);
    ft_modules_add(&current.news.modules, message->results.modules);
    current.evidence = message->cause ? message->cause : current.evidence;
}

/* Makes one of the stacks that are alike, with all their ranks. */
static void group_stacks(struct ft_stacks *stacks)
{
    struct ft_stacks groups = {0};
    struct ft_map places = {0};

    FT_EACH (stack, *stacks) {
        uint64_t key =
            (uintptr_t)ft_format("%s %d %p %p", stack->call, stack->inside,
                                 (void *)stack->frames.items, (void *)stack->python.items);
        size_t place = ft_map_get(&places, key);

        if (!place || place > groups.count) {
            FT_APPEND(groups, (struct ft_stack){.call = stack->call,
                                                .inside = stack->inside,
                                                .frames = stack->frames,
                                                .python = stack->python});
            ft_map_set(&places, key, place = groups.count);
        }
        FT_EXTEND(groups.items[place - 1].ranks, stack->ranks);
    }
    FT_EACH (group, groups)
        FT_KEEP_LIST(group->ranks);
    ft_map_clear(&places);
    FT_CLEAR(*stacks);
    *stacks = groups;
}

static void find_restart_point(void)
{
    struct ft_texts lines;
    struct ft_run run;

    if (ft_references_add_restart_point(&run, ft_guardian.folder) < 0)
        return;
    lines = ft_story_restart(&run, ft_guardian.folder);
    FT_EACH (line, lines)
        if (current.tells_restart_point)
            ft_log_info("%s", *line);
    ft_run_free(&run);
}

static void *finish_round(void *unused)
{
    struct ft_run news = {0};

    find_restart_point();
    if (current.runs_policies)
        ft_policies_on_job(&(struct ft_event){.occasion = FT_ON_FAILURE,
                                              .settings = &ft_guardian.job.settings,
                                              .folder = ft_guardian.folder,
                                              .news = &news});
    if (news.exec || news.warnings.count || news.problems.count)
        ft_guardian_report(&news, NULL);
    ft_run_free(&news);
    current.policies_ended = true;
    return unused;
}

static void explain(const struct ft_run *news)
{
    struct ft_explanation explanation =
        current.is_waiting ? ft_inquiry_explanation() : (struct ft_explanation){0};
    struct ft_run story = {.started = ft_guardian.job.started,
                           .stalled_since = news->stalled_since,
                           .cause = news->cause,
                           .stacks = news->stacks,
                           .modules = news->modules};
    struct ft_cause cause = *news->cause;
    const char *first_headline = ft_telling_announce(news->cause);

    ft_names_find(&story, ft_format("/proc/%d/exe", ft_guardian.job.founder_pid),
                  FT_WAIT_NAMES(ft_guardian_timeout()));
    cause.waits = explanation.waits = ft_waits_locate(explanation.waits, &story);
    story.waiting = ft_waiting_lines(explanation);
    ft_story_log(&story, first_headline);
    if (story.names.count || cause.waits.count)
        ft_guardian_report(&(struct ft_run){.names = story.names,
                                            .cause = ft_cause_keep(cause),
                                            .waiting = story.waiting},
                           NULL);
    FT_CLEAR(story.names);
    FT_CLEAR(story.waiting);
}

static void conclude(void)
{
    struct ft_run *news = &current.news;
    bool first = current.number == 1;
    bool is_ours;

    FT_EACH_PEER (peer) {
        if (!peer->awaited || peer->exited)
            continue;
        FT_APPEND(news->silent_hosts, peer->host);
        FT_APPEND(news->problems,
                  ft_format("host %s did not finish its rescue; run `ftshim recover`", peer->host));
    }
    group_stacks(&news->stacks);
    news->ended = ft_wall_time();
    if (first)
        tell_cause(true);
    if (first && current.is_waiting)
        news->waiting = ft_waiting_lines(ft_inquiry_explanation());
    is_ours = record();
    if (first && is_ours)
        explain(news);
    ft_dependents_mark(news->files);
    news->in_scratch = first && ft_guardian.base.in_scratch;
    ft_story_log_results(news, first && is_ours && current.recorded ? ft_guardian.folder : NULL);
    if (first && is_ours && ft_log_went_unheard)
        ft_guardian_report(&(struct ft_run){.unheard = true}, NULL);
    ft_run_free(news);
    news->ended = 0;
    current.policies_ended = false;
    current.tells_restart_point = first && is_ours;
    current.runs_policies = first && ft_guardian.job.settings.policies.count > 1 &&
                            ft_hub.scope != FT_HUB_UNREACHED &&
                            ft_report_claim(ft_guardian.folder, "policies", ft_guardian.host);
    ft_guardian_thread(finish_round, NULL);
}

static int64_t grace(void)
{
    if (is_ended_by_ftshim())
        return 0;
    if (after_rescue() == FT_JOB_ENDS)
        return FT_WAIT_SILENCE(ft_guardian_timeout());
    return ft_guardian_is_under_hydra() && ft_guardian.job.many_hosts && is_kind(FT_CAUSE_EXIT) &&
                   after_rescue() != FT_JOB_GOES_ON
               ? FT_WAIT_LONE_EXIT
               : -1;
}

static void release(void)
{
    bool has_died = is_kind(FT_CAUSE_KILLED) || is_kind(FT_CAUSE_SIGNAL) ||
                    (is_kind(FT_CAUSE_EXIT) && !current.cause.finalized);

    ft_inquiry_note_failure(has_died ? current.cause.rank : FT_NONE);
    ft_log_drain();
    /* This host's agent may end the process, so it hears last. */
    for (struct ft_peer *peer = ft_hub.peers.items + ft_hub.peers.count;
         peer-- > ft_hub.peers.items;)
        if (peer->joined)
            ft_link_send(&peer->link,
                         &(struct ft_message){.type = FT_SAYS_RELEASE,
                                              .grace = grace(),
                                              .recorded = current.recorded && !peer->awaited});
}

static void enter(enum state state)
{
    static void (*const on_entry[])(void) = {
        [IDLE] = release, [GATHERING] = begin, [POLICIES] = conclude};

    current.state = state;
    on_entry[state]();
}

/* Whether CAUSE is the round's own again, and has hit another rank at about the same time. */
static bool came_to_several(const struct ft_cause *cause)
{
    bool is_soon_after =
        current.state == GATHERING && ft_now() - current.started < FT_WAIT_OTHER_KILLS;

    if (!is_soon_after || !may_be_shared() || !is_kind(cause->kind))
        return false;
    return is_kind(FT_CAUSE_TERMINATED) || !ft_same(cause->seen_on, current.cause.seen_on);
}

void ft_round_fail(struct ft_cause cause, bool in_handler)
{
    if (!ft_round_has_begun()) {
        current.in_handler = in_handler;
        current.cause = cause;
        current.cause.witness = ft_text_as_utf8(ft_guardian.host);
    } else if (came_to_several(&cause)) {
        current.cause.rank = FT_NONE;
        current.cause.host = "";
    }
    if (current.state != IDLE)
        return;
    current.is_deadlocked |= cause.kind == FT_CAUSE_DEADLOCK;
    enter(GATHERING);
}

static bool all_done(void)
{
    bool spread = ft_guardian.job.many_hosts && ft_hub.scope == FT_HUB_JOB;

    if (ft_stopwatch_read(&current.idle) > FT_WAIT_HOSTS(ft_guardian_timeout()))
        return true;
    FT_EACH_PEER (peer) {
        if (peer->awaited && !peer->silent)
            return false;
    }
    return !ft_inquiry_is_running() &&
           (!spread || !may_be_shared() || ft_now() - current.started > FT_WAIT_OTHER_KILLS);
}

void ft_round_tick(void)
{
    static uint64_t progress;

    if (current.state == POLICIES && progress != ft_progress)
        ft_round_progress();
    progress = ft_progress;
    if (current.state == GATHERING && all_done())
        enter(POLICIES);
    if (current.state == POLICIES && current.policies_ended)
        enter(IDLE);
    if (current.state != IDLE && current.moved &&
        ft_now() - current.told > FT_TICK(ft_guardian_timeout())) {
        ft_peers_broadcast((struct ft_message){.type = FT_SAYS_PROGRESS});
        current.moved = false;
        current.told = ft_now();
    }
}
