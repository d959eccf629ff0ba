#include "tools/guardian/hub/waiting.h"

#include "tools/report/describe.h"

enum { MOST_LINES = 8, LONGEST_CYCLE = 8 };

/* The ranks that wait in one call for the same thing. */
struct queue {
    const struct ft_awaited *need;
    struct ft_numbers ranks, awaited;
};

struct node {
    const struct ft_whereabouts *place;
    bool waits, is_awaited;
    int64_t next; /* one that it waits for and that waits too, plus one */
    int64_t visit;
};

struct graph {
    const struct ft_message *survey;
    int64_t ranks;
    struct node *nodes;
    FT_LIST(, struct queue) queues;
    struct ft_texts lines;
};

static bool is_known(const struct graph *graph, int64_t rank)
{
    return rank >= 0 && rank < graph->ranks && graph->nodes[rank].place;
}

static struct queue new_queue(struct graph *graph, const struct ft_awaited *need)
{
    struct queue queue = {.need = need};

    if (need->kind != FT_NEED_COLLECTIVE && is_known(graph, need->peer))
        FT_APPEND(queue.awaited, need->peer);
    if (need->kind == FT_NEED_COLLECTIVE)
        FT_EACH (joined, graph->survey->counts)
            if (joined->group == need->group && joined->count < need->count &&
                is_known(graph, joined->rank))
                FT_APPEND(queue.awaited, joined->rank);
    FT_EACH (rank, queue.awaited)
        graph->nodes[*rank].is_awaited = true;
    return queue;
}

static void gather(struct graph *graph, int64_t least)
{
    struct ft_map places = {0};

    FT_EACH (need, graph->survey->waits) {
        bool is_collective = need->kind == FT_NEED_COLLECTIVE;
        uint64_t key =
            (uintptr_t)ft_format("%s %ld %ld", need->call, is_collective ? need->group : 0,
                                 is_collective ? need->count : need->peer);
        size_t place = ft_map_get(&places, key);

        if (need->kind == FT_NEED_NOTHING || !is_known(graph, need->rank) ||
            graph->nodes[need->rank].place->lasted < least)
            continue;
        if (!place || place > graph->queues.count) {
            struct queue queue = new_queue(graph, need);

            FT_APPEND(graph->queues, queue);
            ft_map_set(&places, key, place = graph->queues.count);
        }
        FT_APPEND(graph->queues.items[place - 1].ranks, need->rank);
        graph->nodes[need->rank].waits = true;
    }
    ft_map_clear(&places);
}

static void name_culprits(struct graph *graph)
{
    struct ft_numbers culprits = {0};
    const struct ft_whereabouts *place = NULL;

    for (int64_t rank = 0; rank < graph->ranks; rank++)
        if (graph->nodes[rank].is_awaited && !graph->nodes[rank].waits) {
            FT_APPEND(culprits, rank);
            place = graph->nodes[rank].place;
        }
    if (culprits.count == 1)
        FT_APPEND(graph->lines,
                  ft_format("the waiting ends at rank %ld, which is %s %s", place->rank,
                            place->inside ? "in" : "outside MPI, after", place->call));
    else if (culprits.count)
        FT_APPEND(graph->lines, ft_format("the waiting ends at %s", ft_describe_ranks(culprits)));
    FT_CLEAR(culprits);
}

static void link_nodes(struct graph *graph)
{
    FT_EACH (queue, graph->queues) {
        int64_t next = 0;

        FT_EACH (rank, queue->awaited)
            next = next || !graph->nodes[*rank].waits ? next : *rank + 1;
        FT_EACH (rank, queue->ranks)
            if (next && !queue->need->any_will_do)
                graph->nodes[*rank].next = next;
    }
}

static const char *describe_cycle(const struct graph *graph, int64_t first)
{
    const char *text =
        ft_format("a cycle: rank %ld in %s waits for", first, graph->nodes[first].place->call);
    int length = 1;

    for (int64_t rank = graph->nodes[first].next - 1; rank != first;
         rank = graph->nodes[rank].next - 1)
        if (++length <= LONGEST_CYCLE)
            text = ft_format("%s rank %ld in %s, which waits for", text, rank,
                             graph->nodes[rank].place->call);
    return length > LONGEST_CYCLE ? ft_format("%s %d more in turn, and the last for rank %ld", text,
                                              length - LONGEST_CYCLE, first)
                                  : ft_format("%s rank %ld", text, first);
}

static void name_cycle(struct graph *graph)
{
    link_nodes(graph);
    for (int64_t start = 1; start <= graph->ranks; start++) {
        int64_t at = start;

        for (; at && !graph->nodes[at - 1].visit; at = graph->nodes[at - 1].next)
            graph->nodes[at - 1].visit = start;
        if (at && graph->nodes[at - 1].visit == start) {
            FT_APPEND(graph->lines, describe_cycle(graph, at - 1));
            return;
        }
    }
}

/* Every member has come as far as FIRST's ranks. Those that are in a call of another name, and not
 * merely waiting for a request, have made another collective in its place. */
static bool name_mismatch(struct graph *graph, const struct queue *first)
{
    const char *text = "";
    bool differs = false;
    int count = 0;

    FT_EACH (queue, graph->queues)
        if (queue->need->kind == FT_NEED_COLLECTIVE && queue->need->group == first->need->group &&
            strncmp(queue->need->call, "MPI_Wait", 8) != 0 && count++ < MOST_LINES) {
            differs |= !ft_same(queue->need->call, first->need->call);
            text = ft_format("%s%s%s in %s", text, *text ? "; " : "",
                             ft_describe_ranks(queue->ranks), queue->need->call);
        }
    if (differs && count > 1)
        FT_APPEND(graph->lines, ft_format("mismatched collectives: %s", text));
    return differs && count > 1;
}

static const char *describe_queue(const struct queue *queue)
{
    const char *who = ft_describe_ranks(queue->ranks);
    const char *whom = queue->need->kind == FT_NEED_COLLECTIVE ? "" : " for any rank";

    if (queue->awaited.count)
        whom = ft_format(" for %s", ft_describe_ranks(queue->awaited));

    return ft_format("%s wait%s in %s%s", who, who[4] == 's' ? "" : "s", queue->need->call, whom);
}

struct ft_texts ft_waiting_explain(const struct ft_message *survey, int64_t ranks, int64_t least)
{
    struct graph graph = {
        .survey = survey, .ranks = ranks, .nodes = calloc(ranks, sizeof *graph.nodes)};

    if (!graph.nodes)
        return graph.lines;
    FT_EACH (place, survey->results.whereabouts)
        if (place->rank >= 0 && place->rank < ranks)
            graph.nodes[place->rank].place = place;
    gather(&graph, least);
    name_culprits(&graph);
    name_cycle(&graph);
    FT_EACH (queue, graph.queues)
        if (queue->need->kind == FT_NEED_COLLECTIVE && !queue->awaited.count &&
            name_mismatch(&graph, queue))
            break;
    FT_EACH (queue, graph.queues) {
        if (queue < graph.queues.items + MOST_LINES)
            FT_APPEND(graph.lines, describe_queue(queue));
        FT_CLEAR(queue->ranks);
        FT_CLEAR(queue->awaited);
    }
    if (graph.queues.count > MOST_LINES)
        FT_APPEND(graph.lines, ft_format("and %zu more waits", graph.queues.count - MOST_LINES));
    FT_CLEAR(graph.queues);
    free(graph.nodes);
    return graph.lines;
}
