/* One rescue of the whole job: order it, gather the hosts' results, report, and release. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "store/io.h"
#include "store/log.h"
#include "tools/guardian/hub.h"
#include "tools/policy/policy.h"
#include "tools/run/words.h"

enum { LOGGED_FRAMES = 12 };

static struct {
    enum { IDLE, GATHERING, POLICIES } stage;
    int number;
    json_t *cause;
    json_t *news;
    json_t *stacks; /* by their text */
    bool announced;
    bool recorded; /* the report has the hosts' results */
    bool moved;    /* since the ranks were last told so */
    int64_t started;
    int64_t told;
    struct ft_stopwatch idle;
    _Atomic bool policies_ended;
} current;

bool ft_round_is_running(void)
{
    return current.stage != IDLE;
}

void ft_round_progress(void)
{
    current.idle = (struct ft_stopwatch){0};
    current.moved = true;
}

void ft_hub_suspect(const char *reason)
{
    ft_log_info("warning: %s; saving the files, and leaving the job alone", reason);
    ft_hub_broadcast(json_pack("{ss}", "type", "save"));
    json_decref(ft_guardian_report(json_pack("{s[o]}", "warnings", ft_json_text(reason))));
}

static bool is_kind(const char *kind)
{
    return ft_json_is(current.cause, "kind", kind);
}

static bool is_ended_by_ftshim(void)
{
    return is_kind("deadlock") || is_kind("hang") || is_kind("finalize-hang");
}

/* A kill or a request to stop may turn out to have come to several ranks at once. */
static bool may_be_shared(void)
{
    return current.number == 1 && (is_kind("killed") || is_kind("terminated"));
}

static enum ft_outlook outlook(void)
{
    if (is_ended_by_ftshim() || is_kind("abort") || is_kind("mpi-error"))
        return FT_OUTLOOK_ENDS;
    return ft_json_flag(current.cause, "finalized") && is_kind("exit") ? FT_OUTLOOK_GOES_ON
                                                                       : FT_OUTLOOK_LIKELY_ENDS;
}

void ft_round_order(struct ft_peer *peer)
{
    if (current.stage != GATHERING)
        return;
    peer->awaited = true;
    ft_link_send_new(&peer->link, json_pack("{ss si si}", "type", "rescue", "round", current.number,
                                            "outlook", outlook()));
}

/* Another hub may have recorded the job's real cause already. */
static void announce(const json_t *report)
{
    const json_t *stored = json_object_get(report, "cause");
    struct ft_words words;

    if (!current.announced && (!stored || ft_json_is(stored, "witness", ft_guardian.host)))
        ft_log_info("%s", ft_words_cause(&words, current.cause));
    current.announced = true;
}

static void start(void)
{
    json_t *report;

    current.stage = GATHERING;
    current.started = ft_now();
    current.news = json_pack("{s[]}", "files");
    current.stacks = json_object();
    current.number++;
    ft_round_progress();
    FT_EACH_PEER (peer)
        ft_round_order(peer);
    report = ft_guardian_report(json_pack("{ss sO}", "outcome", "failed", "cause", current.cause));
    if (!may_be_shared())
        announce(report);
    json_decref(report);
}

void ft_hub_fail(json_t *cause)
{
    if (!json_is_object(cause)) {
        json_decref(cause);
        return;
    }
    ft_hub.failed = true;
    if (!current.cause) {
        current.cause = json_incref(cause);
        json_object_set_new(cause, "witness", ft_json_text(ft_guardian.host));
    } else if (current.stage == GATHERING && may_be_shared() &&
               is_kind(ft_json_get(cause, "kind")) && ft_now() - current.started < FT_SECOND / 10 &&
               (is_kind("terminated") ||
                !ft_json_is(cause, "seen_on", ft_json_get(current.cause, "seen_on")))) {
        json_object_set_new(current.cause, "rank", json_null());
        json_object_set_new(current.cause, "host", json_null());
    }
    json_decref(cause);
    if (current.stage == IDLE)
        start();
}

static void add_stack(json_t *stack)
{
    json_t *ranks = json_incref(json_object_get(stack, "ranks"));
    char *key;

    json_object_del(stack, "ranks");
    key = json_dumps(stack, JSON_COMPACT);
    if (key && !json_object_get(current.stacks, key))
        json_object_set(current.stacks, key, stack);
    if (key)
        json_array_extend(ft_json_list(json_object_get(current.stacks, key), "ranks"), ranks);
    free(key);
    json_decref(ranks);
}

void ft_round_done(struct ft_peer *peer, const json_t *message)
{
    if (current.stage != GATHERING || ft_json_number(message, "round") != current.number)
        return;
    peer->awaited = false;
    ft_round_progress();
    json_array_extend(ft_json_list(current.news, "files"), json_object_get(message, "files"));
    FT_EACH_JSON (problem, json_object_get(message, "problems"))
        json_array_append(ft_json_list(current.news, "problems"), problem);
    FT_EACH_JSON (stack, json_object_get(message, "stacks"))
        add_stack(stack);
    FT_EACH_JSON (trace, json_object_get(message, "traces"))
        if (json_equal(json_object_get(trace, "rank"), json_object_get(current.cause, "rank")))
            json_object_set(current.cause, "backtrace", json_object_get(trace, "frames"));
}

static void log_results(const json_t *report, bool first)
{
    const json_t *frames = json_object_get(current.cause, "backtrace");
    bool ours =
        !report || ft_json_is(json_object_get(report, "cause"), "witness", ft_guardian.host);

    announce(report);
    for (size_t i = 0; first && ours && i < json_array_size(frames) && i < LOGGED_FRAMES; i++)
        ft_log_info("  #%zu %s", i, json_string_value(json_array_get(frames, i)));
    ft_words_log_files(json_object_get(current.news, "files"));
    FT_EACH_JSON (problem, json_object_get(current.news, "problems"))
        ft_log_info("%s", json_string_value(problem));
    if (first && ours && report)
        ft_log_info("report: %s/" FT_REPORT, ft_guardian.folder);
}

static void *run_policies(void *unused)
{
    struct ft_event event = {.occasion = FT_ON_FAILURE,
                             .settings = &ft_guardian.job.settings,
                             .folder = ft_guardian.folder,
                             .news = json_object()};

    ft_policies_on_job(&event);
    if (json_object_size(event.news))
        json_decref(ft_guardian_report(json_incref(event.news)));
    json_decref(event.news);
    current.policies_ended = true;
    return unused;
}

static void note_absentees(void)
{
    FT_EACH_PEER (peer)
        if (peer->awaited && !peer->exited) {
            json_array_append_new(ft_json_list(current.news, "silent_hosts"),
                                  ft_json_text(peer->host));
            json_array_append_new(
                ft_json_list(current.news, "problems"),
                ft_json_format("host %s did not finish its rescue; run `ftshim recover`",
                               peer->host));
        }
}

static void conclude(void)
{
    bool first = current.number == 1;
    const char *key;
    json_t *report;
    json_t *stack;

    note_absentees();
    if (first)
        json_object_foreach (current.stacks, key, stack)
            json_array_append(ft_json_list(current.news, "stacks"), stack);
    json_object_update_new(current.news,
                           json_pack("{ss sO so}", "outcome", "failed", "cause", current.cause,
                                     "ended", ft_json_time(ft_wall_time())));
    report = ft_guardian_report(json_incref(current.news));
    current.recorded = report != NULL;
    log_results(report, first);
    json_decref(report);
    json_decref(current.news);
    json_decref(current.stacks);
    current.stage = POLICIES;
    current.policies_ended = !first || ft_guardian.job.settings.policies.count == 1 ||
                             ft_hub.scope == FT_HUB_UNREACHED ||
                             !ft_report_claim(ft_guardian.folder, "policies", ft_guardian.host);
    if (!current.policies_ended)
        ft_guardian_thread(run_policies, NULL);
}

/* Hydra drops output that it has not yet read when an abort reaches it. */
static void let_output_drain(void)
{
    struct stat status;
    int unread;

    for (int i = 0; i < 200 && fstat(STDERR_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
                    ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0;
         i++)
        ft_sleep(FT_MILLISECOND / 2);
}

/* How long ranks may outlive the release before their guardians kill them; -1 is for ever. */
static int64_t grace(void)
{
    if (is_ended_by_ftshim())
        return 0;
    if (outlook() == FT_OUTLOOK_ENDS)
        return ft_guardian_silence();
    /* Hydra takes no notice of a rank that exits alone on its host. */
    return ft_guardian_is_under_hydra() && ft_guardian.job.many_hosts && is_kind("exit") &&
                   outlook() != FT_OUTLOOK_GOES_ON
               ? 2 * FT_SECOND
               : -1;
}

static void release(void)
{

    let_output_drain();
    /* This host's agent may end the process, so it hears last. */
    for (size_t i = ft_hub.count; i-- > 0;)
        if (ft_hub.peers[i]->joined)
            ft_link_send_new(&ft_hub.peers[i]->link,
                             json_pack("{ss sI sb}", "type", "release", "grace",
                                       (json_int_t)grace(), "recorded",
                                       current.recorded && !ft_hub.peers[i]->awaited));
    current.stage = IDLE;
}

static bool all_done(void)
{
    bool spread = ft_guardian.job.many_hosts && ft_hub.scope == FT_HUB_JOB;

    if (ft_stopwatch_read(&current.idle) > ft_guardian.job.settings.timeout / 4 * 3)
        return true;
    FT_EACH_PEER (peer)
        if (peer->awaited && !peer->silent)
            return false;
    return !spread || !may_be_shared() || ft_now() - current.started > FT_SECOND / 10;
}

void ft_round_tick(void)
{
    static uint64_t progress;

    if (current.stage == POLICIES && progress != ft_progress)
        ft_round_progress();
    progress = ft_progress;
    if (current.stage == GATHERING && all_done())
        conclude();
    if (current.stage == POLICIES && current.policies_ended)
        release();
    if (current.stage != IDLE && current.moved &&
        ft_now() - current.told > ft_guardian_tick_ms() * FT_MILLISECOND) {
        ft_hub_broadcast(json_pack("{ss}", "type", "progress"));
        current.moved = false;
        current.told = ft_now();
    }
}
