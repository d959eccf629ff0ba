#include "tools/deadlock/graph.h"

static int compare_operations(const void *left, const void *right)
{
    const struct ft_seen_operation *a = left;
    const struct ft_seen_operation *b = right;

    if (a->rank != b->rank || a->operation.kind != b->operation.kind)
        return a->rank != b->rank ? FT_ORDER(a->rank, b->rank)
                                  : FT_ORDER(a->operation.kind, b->operation.kind);
    if (a->operation.context != b->operation.context)
        return FT_ORDER(a->operation.context, b->operation.context);
    if (a->operation.peer != b->operation.peer)
        return FT_ORDER(a->operation.peer, b->operation.peer);
    return a->operation.tag != b->operation.tag
               ? FT_ORDER(a->operation.tag, b->operation.tag)
               : FT_ORDER(a->operation.number, b->operation.number);
}

static int compare_memberships(const void *left, const void *right)
{
    const struct ft_membership *a = left;
    const struct ft_membership *b = right;

    return a->context.id != b->context.id ? FT_ORDER(a->context.id, b->context.id)
                                          : FT_ORDER(a->rank, b->rank);
}

static int compare_groups(const void *left, const void *right)
{
    return FT_ORDER(((const struct ft_group *)left)->id, ((const struct ft_group *)right)->id);
}

static struct ft_group *group_of(const struct ft_graph *graph, uint64_t id)
{
    return graph->groups.count
               ? bsearch(&(struct ft_group){.id = id}, graph->groups.items, graph->groups.count,
                         sizeof *graph->groups.items, compare_groups)
               : NULL;
}

const struct ft_context *ft_group_member(const struct ft_group *group, int rank)
{
    const struct ft_membership *member =
        bsearch(&(struct ft_membership){rank, {.id = group->id}}, group->members.items,
                group->members.count, sizeof *member, compare_memberships);

    return member ? &member->context : NULL;
}

const struct ft_signature *ft_meeting_signature(const struct ft_meeting *meeting,
                                                const struct ft_context *member)
{
    return member->collectives - meeting->number < FT_RECENT_COLLECTIVES
               ? &member->recent[meeting->number % FT_RECENT_COLLECTIVES]
               : NULL;
}

static void add_nodes(struct ft_graph *graph, const struct ft_survey *first,
                      const struct ft_survey *second)
{
    for (int rank = 0; rank < graph->ranks; rank++)
        graph->nodes[rank] = (struct ft_node){.seen.rank = rank};
    FT_EACH (seen, first->ranks)
        if (ft_graph_has_rank(graph, seen->rank))
            graph->nodes[seen->rank].seen = *seen;
    FT_EACH (again, second->ranks) {
        struct ft_node *node =
            ft_graph_has_rank(graph, again->rank) ? &graph->nodes[again->rank] : NULL;
        bool has_stayed = node && node->seen.ticket == again->ticket &&
                          (node->seen.standing != FT_BLOCKED || again->standing == FT_BLOCKED);

        if (has_stayed)
            node->is_settled =
                node->seen.standing >= FT_BLOCKED && node->seen.is_counted && again->is_counted;
        else if (node && !ft_node_is_gone(node))
            node->seen.standing = FT_WORKING;
    }
}

static void add_groups(struct ft_graph *graph, struct ft_survey *second)
{
    FT_SORT(second->memberships, compare_memberships);
    FT_EACH (member, second->memberships) {
        struct ft_group *group =
            graph->groups.count ? &graph->groups.items[graph->groups.count - 1] : NULL;

        if (!ft_graph_has_rank(graph, member->rank))
            return;
        if (!group || group->id != member->context.id) {
            FT_APPEND(graph->groups, (struct ft_group){.id = member->context.id,
                                                       .members.items = member,
                                                       .is_settled = true,
                                                       .is_on_one_host = true});
            group = &graph->groups.items[graph->groups.count - 1];
        }
        group->is_whole = ++group->members.count == (size_t)member->context.size;
        group->is_on_one_host &= graph->nodes[member->rank].seen.host ==
                                 graph->nodes[group->members.items->rank].seen.host;
        group->is_settled &= graph->nodes[member->rank].is_settled;
        group->has_unlisted_sends |= ft_node_has_unlisted_sends(&graph->nodes[member->rank]);
    }
    FT_EACH (name, second->names) {
        struct ft_group *group = group_of(graph, name->context);

        name->text[sizeof name->text - 1] = '\0';
        if (group)
            group->name = name->text;
    }
}

static struct ft_meeting *new_meeting(const struct ft_graph *graph, const struct ft_group *group,
                                      uint64_t number)
{
    struct ft_meeting *meeting = ft_list_grow(NULL, 0, sizeof *meeting);
    const struct ft_signature *first = NULL;

    *meeting = (struct ft_meeting){.group = group, .number = number};
    FT_EACH (member, group->members) {
        const struct ft_signature *signature = ft_meeting_signature(meeting, &member->context);

        if (member->context.collectives < number)
            FT_APPEND(meeting->absent, member->rank);
        first = first ? first : signature;
        meeting->is_mismatched |=
            signature && (signature->name != first->name || signature->root != first->root);
    }
    /* The host of a rank that has died may have nobody left to answer. */
    for (int rank = 0;
         !group->is_whole && group->members.items->context.spans_job && rank < graph->ranks; rank++)
        if (graph->nodes[rank].seen.standing == FT_DEAD && !ft_group_member(group, rank))
            FT_APPEND(meeting->absent, rank);
    return meeting;
}

static const struct ft_meeting *meeting_of(struct ft_graph *graph, struct ft_map *meetings,
                                           const struct ft_need *need)
{
    uint64_t key = ft_hash_pair(need->operation.number, need->group->id);

    if (!ft_map_get(meetings, key)) {
        struct ft_meeting *meeting = new_meeting(graph, need->group, need->operation.number);

        /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
        FT_APPEND(graph->meetings, meeting);
        ft_map_set(meetings, key, (uintptr_t)meeting);
    }
    return (const struct ft_meeting *)ft_map_get(meetings, key);
}

static void add_needs(struct ft_graph *graph, struct ft_survey *first)
{
    struct ft_map meetings = {0};

    FT_SORT(first->operations, compare_operations);
    FT_EACH (seen, first->operations)
        if (ft_graph_has_rank(graph, seen->rank) &&
            graph->nodes[seen->rank].seen.standing != FT_WORKING)
            FT_APPEND(graph->needs, (struct ft_need){.rank = seen->rank,
                                                     .is_awaited = seen->is_awaited,
                                                     .operation = seen->operation,
                                                     .bytes = seen->bytes,
                                                     .later = seen->later});
    FT_EACH (need, graph->needs) {
        struct ft_node *node = &graph->nodes[need->rank];

        node->needs.items = node->needs.count++ ? node->needs.items : need;
    }
    FT_EACH (need, graph->needs) {
        need->group =
            need->operation.kind > FT_OP_NONE ? group_of(graph, need->operation.context) : NULL;
        if (!need->group) {
            need->prospect = need->operation.kind == FT_OP_NONE ? FT_FINISHED : FT_UNDER_WAY;
        } else if (need->operation.kind == FT_OP_COLLECTIVE) {
            need->meeting = meeting_of(graph, &meetings, need);
            need->prospect = need->meeting->absent.count || need->meeting->is_mismatched
                                 ? FT_UNMET
                                 : FT_UNDER_WAY;
        }
    }
    ft_map_clear(&meetings);
}

struct ft_graph ft_graph_of(struct ft_survey *first, struct ft_survey *second, int ranks)
{
    struct ft_graph graph = {.ranks = ranks,
                             .nodes = ft_list_grow(NULL, 0, ranks * sizeof *graph.nodes)};

    add_nodes(&graph, first, second);
    add_groups(&graph, second);
    add_needs(&graph, first);
    graph.tallies.items = second->tallies.items;
    graph.tallies.count = second->tallies.count;
    return graph;
}

void ft_graph_free(struct ft_graph *graph)
{
    FT_EACH (meeting, graph->meetings) {
        FT_CLEAR((*meeting)->absent);
        free(*meeting);
    }
    for (int rank = 0; rank < graph->ranks; rank++)
        FT_CLEAR(graph->nodes[rank].unreceived);
    FT_CLEAR(graph->meetings);
    FT_CLEAR(graph->groups);
    FT_CLEAR(graph->needs);
    free(graph->nodes);
}
