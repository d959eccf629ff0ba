#include "tools/guardian/hub/inquiry.h"

#include "common/deadlines.h"
#include "common/log.h"
#include "tools/deadlock/proof.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/peers.h"
#include "tools/report/describe.h"
#include "tools/report/report.h"

/* All hosts together list at most this many operations, and as many tallies. */
enum { MOST_LISTED = 1 << 21, LEAST_LISTED = 1024, TIME_SHARE = 10 };

static struct {
    unsigned purposes;
    int64_t number, started, deadline, unanswered;
    struct ft_survey looks[2]; /* the number is odd during the first */
    uint64_t standstill;       /* that it was for */
    int64_t since;             /* when that began */
    int64_t next;              /* the earliest for another */
    bool has_warned, has_failed;
    int64_t dead;
    struct ft_map hosts; /* of the ranks that have turned to go */
    struct ft_explanation explanation;
} inquiry;

bool ft_inquiry_is_running(void)
{
    return inquiry.purposes;
}

struct ft_explanation ft_inquiry_explanation(void)
{
    return inquiry.explanation;
}

void ft_inquiry_note_failure(int64_t dead)
{
    inquiry.dead = dead;
    inquiry.has_failed = true;
    inquiry.next = ft_now() + FT_WAIT_KILL;
}

static void ask(enum ft_message_type type, const struct ft_survey *question)
{
    struct ft_message message = {
        .type = type,
        .number = ++inquiry.number,
        .most = (int64_t)ft_max(LEAST_LISTED, MOST_LISTED / ft_hub.peers.count),
        .packed = ft_survey_pack(question)};

    inquiry.deadline = ft_now() + FT_WAIT_ALL_SURVEYS(ft_hub.peers.count);
    inquiry.unanswered = 0;
    FT_EACH_PEER (peer) {
        inquiry.unanswered += !peer->silent;
    }
    ft_peers_broadcast(message);
    FT_CLEAR(message.packed);
}

void ft_inquiry_start(enum ft_inquiry_purpose purpose)
{
    if (!inquiry.purposes) {
        inquiry.started = ft_now();
        if (inquiry.has_failed &&
            inquiry.dead != FT_NONE) /* its host may have nobody left to say so */
            FT_APPEND(inquiry.looks[0].ranks,
                      (struct ft_seen_rank){.rank = (int32_t)inquiry.dead, .standing = FT_DEAD});
        ask(FT_SAYS_SURVEY, &(struct ft_survey){0});
    }
    inquiry.purposes |= purpose;
}

void ft_inquiry_answer(const char *host, const struct ft_message *message)
{
    struct ft_survey *look = &inquiry.looks[inquiry.number % 2 == 0];
    size_t before = look->ranks.count;

    if (!inquiry.purposes || message->number != inquiry.number)
        return;
    inquiry.unanswered--;
    ft_survey_unpack(look, message->packed);
    for (size_t i = before; i < look->ranks.count; i++)
        if (look->ranks.items[i].left_at)
            ft_map_set(&inquiry.hosts, look->ranks.items[i].rank, (uintptr_t)host);
}

/* What the proof leaves of the job. */
struct remainder {
    struct ft_numbers stuck, polling_in_vain;
    int working;   /* or might be */
    int undecided; /* blocked, and not proved to be for ever */
    bool has_dead, has_traced, returns_errors;
};

static bool returns_errors(const struct ft_node *node)
{
    FT_EACH (need, node->needs) {
        const struct ft_context *context =
            need->is_stuck ? ft_group_member(need->group, need->rank) : NULL;

        if (context && context->returns_errors)
            return true;
    }
    return node->seen.returns_errors;
}

static struct remainder remainder_of(const struct ft_graph *graph)
{
    struct remainder rest = {0};

    for (const struct ft_node *node = graph->nodes; node < graph->nodes + graph->ranks; node++) {
        bool is_blocked = node->seen.standing == FT_BLOCKED;

        if (node->is_stuck)
            FT_APPEND(rest.stuck, node->seen.rank);
        if (ft_proof_polls_in_vain(graph, node) && node->seen.lasted >= FT_WAIT_LASTING)
            FT_APPEND(rest.polling_in_vain, node->seen.rank);
        rest.working += !is_blocked && !ft_node_is_gone(node);
        rest.has_traced |= node->seen.is_traced;
        rest.undecided += is_blocked && !node->is_stuck;
        rest.returns_errors |= node->is_stuck && returns_errors(node);
        rest.has_dead |= node->seen.standing == FT_DEAD;
    }
    return rest;
}

/* A rank that is waited for and had turned to go is to blame. Of several, the first to do so is. */
static const struct ft_cause *cause_of(const struct ft_graph *graph)
{
    struct ft_cause cause = ft_cause_new(FT_CAUSE_DEADLOCK, FT_NONE, NULL);
    int64_t left_at = INT64_MAX;

    FT_EACH (wait, inquiry.explanation.waits) {
        int64_t count = wait->waits_for.count ? (int64_t)wait->waits_for.count : graph->ranks;

        for (int64_t i = 0; i < count && !graph->nodes[wait->ranks.items[0]].seen.left_at; i++) {
            const struct ft_seen_rank *seen =
                &graph->nodes[wait->waits_for.count ? wait->waits_for.items[i] : i].seen;

            if (!seen->left_at || seen->left_at >= left_at)
                continue;
            left_at = seen->left_at;
            cause.rank = seen->rank;
            cause.waiting_rank = wait->ranks.items[0];
            cause.waiting_call = wait->call;
        }
    }
    cause.host = ft_text((const char *)ft_map_get(&inquiry.hosts, cause.rank));
    cause.waits = inquiry.explanation.waits;
    return ft_cause_keep(cause);
}

static void explain(const struct ft_graph *graph, bool only_stuck)
{
    inquiry.explanation =
        ft_waiting_explain(graph, ft_guardian.call_names, only_stuck,
                           inquiry.purposes & FT_INQUIRY_FOR_REPORT ? 0 : FT_SECOND / 2);
}

/* A death is a failure of its own, and after it a program may be told of an error and go on. With
 * ranks that are stuck, the job can never finish. But one whose call may yet return is given a
 * while to make use of that. */
static struct ft_conclusion judge(const struct ft_graph *graph, struct remainder rest)
{
    int64_t waited = ft_now() - inquiry.since;
    bool must_go_on = rest.working || rest.has_traced;
    struct ft_conclusion finding = {0};

    if (rest.has_dead && (!inquiry.has_failed || rest.returns_errors))
        return finding;
    if (rest.stuck.count && !must_go_on && (!rest.undecided || waited > FT_WAIT_SUSPICION)) {
        explain(graph, true);
        finding.deadlock = cause_of(graph);
    } else if (rest.stuck.count && !inquiry.has_warned &&
               (must_go_on || waited > 2 * FT_WAIT_QUIET))
        finding.suspicion =
            ft_format("%s can never go on (deadlock), so the job will be ended once %s",
                      ft_describe_ranks(rest.stuck),
                      rest.has_traced ? "the debugger has let go"
                                      : "its other ranks have blocked or finalized too");
    else if (rest.polling_in_vain.count && !inquiry.has_warned)
        finding.suspicion = ft_format("every rank that %s polls for has left",
                                      ft_describe_ranks(rest.polling_in_vain));
    inquiry.has_warned |= finding.suspicion != NULL;
    return finding;
}

/* The ranks that are in one call, or past it. */
struct place {
    const char *call;
    bool is_inside;
    struct ft_numbers ranks;
};

static void log_whereabouts(struct ft_all_whereabouts all)
{
    FT_LIST(, struct place) places = {0};

    FT_EACH (one, all) {
        size_t at = 0;

        while (at < places.count && !(ft_same(places.items[at].call, one->call) &&
                                      places.items[at].is_inside == one->inside))
            at++;
        if (at == places.count)
            FT_APPEND(places, (struct place){.call = one->call, .is_inside = one->inside});
        FT_APPEND(places.items[at].ranks, one->rank);
    }
    FT_EACH (place, places) {
        ft_log_info("warning:   %s %s %s", ft_describe_ranks(place->ranks),
                    place->is_inside ? "in" : "outside MPI, after", place->call);
        FT_CLEAR(place->ranks);
    }
    FT_CLEAR(places);
}

static void tell(const struct ft_graph *graph)
{
    struct ft_run news = {.waiting = ft_waiting_lines(inquiry.explanation)};
    struct ft_error ignored;

    if ((inquiry.purposes & FT_INQUIRY_FOR_WARNING) && news.waiting.count) {
        FT_EACH (line, news.waiting)
            ft_log_info("warning:   %s", *line);
        ft_guardian_report(&news, NULL);
    }
    for (const struct ft_node *node = graph->nodes; node < graph->nodes + graph->ranks; node++)
        if (node->seen.standing != FT_UNSEEN)
            FT_APPEND(news.whereabouts,
                      (struct ft_whereabouts){node->seen.rank,
                                              ft_waiting_call(&node->seen, ft_guardian.call_names),
                                              node->seen.is_inside, node->seen.lasted});
    if (inquiry.purposes & FT_INQUIRY_FOR_WARNING)
        log_whereabouts(news.whereabouts);
    if (inquiry.purposes & FT_INQUIRY_FOR_USER)
        ft_json_save(&ft_run_schema, &news, ft_format("%s/" FT_ANSWER, ft_guardian.folder),
                     &ignored);
    ft_run_free(&news);
}

static struct ft_conclusion conclude(void)
{
    struct ft_graph graph =
        ft_graph_of(&inquiry.looks[0], &inquiry.looks[1], ft_guardian.job.ranks);
    struct ft_conclusion finding = {0};
    struct remainder rest;

    ft_proof_find(&graph);
    rest = remainder_of(&graph);
    if (inquiry.purposes & FT_INQUIRY_FOR_PROOF)
        finding = judge(&graph, rest);
    if (!finding.deadlock && inquiry.purposes != FT_INQUIRY_FOR_PROOF) {
        explain(&graph, false);
        tell(&graph);
    }
    FT_CLEAR(rest.stuck);
    FT_CLEAR(rest.polling_in_vain);
    ft_graph_free(&graph);
    ft_survey_free(&inquiry.looks[0]);
    ft_survey_free(&inquiry.looks[1]);
    inquiry.purposes = 0;
    inquiry.next =
        ft_now() + FT_AT_MOST(FT_WAIT_NEXT_INQUIRY, TIME_SHARE * (ft_now() - inquiry.started));
    return finding;
}

static void ask_for_counts(void)
{
    struct ft_survey question = ft_survey_question(&inquiry.looks[0], ft_guardian.job.ranks);

    ask(FT_SAYS_COUNT, &question);
    ft_survey_free(&question);
}

static bool is_due(uint64_t standstill)
{
    int64_t pause = FT_SECOND / 2 + (inquiry.started - inquiry.since) / 4;

    return standstill && ft_now() >= inquiry.next &&
           (standstill != inquiry.standstill || ft_now() > inquiry.started + pause);
}

struct ft_conclusion ft_inquiry_tick(uint64_t standstill)
{
    if (!inquiry.purposes && is_due(standstill)) {
        inquiry.since = standstill == inquiry.standstill ? inquiry.since : ft_now();
        inquiry.standstill = standstill;
        ft_inquiry_start(FT_INQUIRY_FOR_PROOF);
    }
    if (!inquiry.purposes || (inquiry.unanswered > 0 && ft_now() < inquiry.deadline))
        return (struct ft_conclusion){0};
    if (inquiry.number % 2 == 0)
        return conclude();
    ask_for_counts();
    return (struct ft_conclusion){0};
}
