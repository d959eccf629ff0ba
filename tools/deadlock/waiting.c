#include "tools/deadlock/waiting.h"

#include "common/hash.h"
#include "tools/deadlock/hints.h"
#include "tools/report/describe.h"
#include "tools/report/waits.h"

/* Past MOST_QUEUES, ranks that differ only in their peers are told of together. */
enum { MOST_LINES = 8, LONGEST_CYCLE = 8, MOST_QUEUES = 64, MOST_HINTS = 4 };

/* The ranks that wait in one call for the same thing. */
struct queue {
    const struct ft_need *need;
    struct ft_numbers ranks, awaited;
};

struct mark {
    bool waits, is_awaited;
    int64_t next; /* one that it waits for and that waits too, plus one */
    int64_t visit;
};

struct telling {
    const struct ft_graph *graph;
    const char *call_names;
    struct mark *marks;
    FT_LIST(, struct queue) queues;
    struct ft_texts remarks;
};

const char *ft_waiting_call(const struct ft_seen_rank *seen, const char *call_names)
{
    if (seen->is_finalizing)
        return "MPI_Finalize";
    return seen->call ? ft_hints_call(seen->call, call_names) : "MPI_Init";
}

static const char *call_of(const struct telling *telling, int64_t rank)
{
    return ft_waiting_call(&telling->graph->nodes[rank].seen, telling->call_names);
}

/* In a collective that all have come to, it waits for those that have made another call. */
static void add_awaited(struct queue *queue, const struct ft_need *need)
{
    const struct ft_signature *own = &need->operation.signature;

    if (!need->meeting && need->operation.peer != FT_ANY)
        FT_APPEND(queue->awaited, need->operation.peer);
    if (!need->meeting || queue->awaited.count)
        return;
    FT_EXTEND(queue->awaited, need->meeting->absent);
    FT_EACH (member, need->group->members) {
        const struct ft_signature *other = ft_meeting_signature(need->meeting, &member->context);

        if (other && (other->name != own->name || other->root != own->root))
            FT_APPEND(queue->awaited, member->rank);
    }
}

static void add_need(struct telling *telling, struct ft_map *places, const struct ft_need *need)
{
    const struct ft_operation *operation = &need->operation;
    bool is_apart = telling->queues.count < MOST_QUEUES;
    uint64_t likeness[] = {telling->graph->nodes[need->rank].seen.call,
                           operation->kind,
                           operation->context,
                           need->meeting ? operation->number : 0,
                           is_apart || need->meeting ? operation->peer : 0,
                           is_apart ? operation->tag : 0};
    uint64_t key = XXH3_64bits(likeness, sizeof likeness);
    struct queue *queue;

    if (!ft_map_get(places, key)) {
        FT_APPEND(telling->queues, (struct queue){.need = need});
        ft_map_set(places, key, telling->queues.count);
    }
    queue = &telling->queues.items[ft_map_get(places, key) - 1];
    if (!queue->awaited.count || (!need->meeting && !is_apart))
        add_awaited(queue, need);
    if (!queue->ranks.count || queue->ranks.items[queue->ranks.count - 1] != need->rank)
        FT_APPEND(queue->ranks, need->rank);
    telling->marks[need->rank].waits = true;
}

static void link_marks(struct telling *telling)
{
    FT_EACH (queue, telling->queues) {
        int64_t next = 0;

        FT_EACH (rank, queue->awaited) {
            telling->marks[*rank].is_awaited = true;
            next = next || !telling->marks[*rank].waits ? next : *rank + 1;
        }
        FT_EACH (rank, queue->ranks)
            if (next && !telling->graph->nodes[*rank].seen.any_will_do &&
                (queue->need->meeting || queue->awaited.count == 1))
                telling->marks[*rank].next = next;
    }
}

static void name_culprits(struct telling *telling)
{
    struct ft_numbers culprits = {0};
    const struct ft_seen_rank *seen = NULL;

    for (int64_t rank = 0; rank < telling->graph->ranks; rank++)
        if (telling->marks[rank].is_awaited && !telling->marks[rank].waits) {
            FT_APPEND(culprits, rank);
            seen = &telling->graph->nodes[rank].seen;
        }
    if (culprits.count == 1 && seen->standing == FT_DEAD)
        FT_APPEND(telling->remarks,
                  ft_format("the waiting ends at rank %d, which has died", seen->rank));
    else if (culprits.count == 1)
        FT_APPEND(telling->remarks,
                  ft_format("the waiting ends at rank %d, which is %s %s", seen->rank,
                            seen->is_inside ? "in" : "outside MPI, after",
                            call_of(telling, seen->rank)));
    else if (culprits.count)
        FT_APPEND(telling->remarks,
                  ft_format("the waiting ends at %s", ft_describe_ranks(culprits)));
    FT_CLEAR(culprits);
}

static const char *describe_cycle(const struct telling *telling, int64_t first)
{
    const char *text =
        ft_format("a cycle: rank %ld in %s waits for", first, call_of(telling, first));
    int length = 1;

    for (int64_t rank = telling->marks[first].next - 1; rank != first;
         rank = telling->marks[rank].next - 1)
        if (++length <= LONGEST_CYCLE)
            text =
                ft_format("%s rank %ld in %s, which waits for", text, rank, call_of(telling, rank));
    return length > LONGEST_CYCLE ? ft_format("%s %d more in turn, and the last for rank %ld", text,
                                              length - LONGEST_CYCLE, first)
                                  : ft_format("%s rank %ld", text, first);
}

static void name_cycle(struct telling *telling)
{
    struct mark *marks = telling->marks;

    for (int64_t start = 1; start <= telling->graph->ranks; start++) {
        int64_t at = start;

        for (; at && !marks[at - 1].visit; at = marks[at - 1].next)
            marks[at - 1].visit = start;
        if (at && marks[at - 1].visit == start) {
            FT_APPEND(telling->remarks, describe_cycle(telling, at - 1));
            return;
        }
    }
}

static struct ft_wait wait_of(const struct telling *telling, struct queue *queue)
{
    const struct ft_need *need = queue->need;
    struct ft_wait wait = {
        .ranks = queue->ranks,
        .waits_for = ft_waits_in_order(queue->awaited),
        .call = call_of(telling, need->rank),
        .tag = need->meeting || need->operation.tag == FT_ANY ? FT_NONE : need->operation.tag,
        .communicator = ft_hints_context(need->group, telling->call_names),
        .line = ""};

    FT_KEEP_LIST(wait.ranks);
    FT_KEEP_LIST(wait.waits_for);
    return wait;
}

struct ft_explanation ft_waiting_explain(const struct ft_graph *graph, const char *call_names,
                                         bool only_stuck, int64_t least)
{
    size_t size = graph->ranks * sizeof(struct mark);
    struct telling telling = {.graph = graph,
                              .call_names = call_names,
                              .marks = memset(ft_list_grow(NULL, 0, size), 0, size)};
    struct ft_explanation explanation = {0};
    struct ft_map places = {0};
    struct ft_texts hints = {0};

    FT_EACH (need, graph->needs)
        if (only_stuck ? need->is_stuck
                       : need->is_awaited && need->prospect == FT_UNMET &&
                             graph->nodes[need->rank].seen.lasted >= least)
            add_need(&telling, &places, need);
    link_marks(&telling);
    name_culprits(&telling);
    name_cycle(&telling);
    FT_EACH (queue, telling.queues) {
        bool is_worth_a_hint =
            hints.count < MOST_HINTS && queue < telling.queues.items + MOST_QUEUES;
        const char *hint = is_worth_a_hint ? ft_hints_for(graph, queue->need, call_names) : NULL;

        if (hint)
            ft_texts_add(&hints, hint);
        FT_APPEND(explanation.waits, wait_of(&telling, queue));
    }
    FT_EXTEND(telling.remarks, hints);
    explanation.remarks = telling.remarks;
    FT_KEEP_LIST(explanation.remarks);
    FT_KEEP_LIST(explanation.waits);
    FT_CLEAR(hints);
    FT_CLEAR(telling.queues);
    ft_map_clear(&places);
    free(telling.marks);
    return explanation;
}

struct ft_texts ft_waiting_lines(struct ft_explanation explanation)
{
    struct ft_texts lines = {0};

    FT_EXTEND(lines, explanation.remarks);
    for (size_t i = 0; i < ft_min(explanation.waits.count, MOST_LINES); i++)
        FT_APPEND(lines, ft_waits_describe(&explanation.waits.items[i]));
    if (explanation.waits.count > MOST_LINES)
        FT_APPEND(lines, ft_format("and %zu more waits", explanation.waits.count - MOST_LINES));
    return lines;
}
