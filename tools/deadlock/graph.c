#include "tools/deadlock/graph.h"

#include "common/hash.h"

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

static int compare_tallies(const void *left, const void *right)
{
    const struct ft_seen_tally *a = left;
    const struct ft_seen_tally *b = right;

    if (a->to != b->to)
        return FT_ORDER(a->to, b->to);
    return a->from != b->from ? FT_ORDER(a->from, b->from) : FT_ORDER(a->place, b->place);
}

static int compare_groups(const void *left, const void *right)
{
    return FT_ORDER(((const struct ft_group *)left)->id, ((const struct ft_group *)right)->id);
}

static bool is_rank(const struct ft_graph *graph, int rank)
{
    return rank >= 0 && rank < graph->ranks;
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

bool ft_tally_decode(const struct ft_tally *tally, uint64_t *key)
{
    if (!tally->count || tally->count > FT_MOST_IN_TALLY)
        return false;
    *key = tally->keys / tally->count;
    return tally->keys % tally->count == 0 && tally->checks == tally->count * ft_key_check(*key);
}

static void add_nodes(struct ft_graph *graph, const struct ft_survey *first,
                      const struct ft_survey *second)
{
    for (int rank = 0; rank < graph->ranks; rank++)
        graph->nodes[rank] = (struct ft_node){.seen.rank = rank};
    FT_EACH (seen, first->ranks)
        if (is_rank(graph, seen->rank))
            graph->nodes[seen->rank].seen = *seen;
    FT_EACH (again, second->ranks) {
        struct ft_node *node = is_rank(graph, again->rank) ? &graph->nodes[again->rank] : NULL;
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

        if (!is_rank(graph, member->rank))
            return;
        if (!group || group->id != member->context.id) {
            FT_APPEND(graph->groups, (struct ft_group){.id = member->context.id,
                                                       .members.items = member,
                                                       .is_settled = true});
            group = &graph->groups.items[graph->groups.count - 1];
        }
        group->is_whole = ++group->members.count == (size_t)member->context.size;
        group->is_settled &= graph->nodes[member->rank].is_settled;
    }
    FT_EACH (name, second->names) {
        struct ft_group *group = group_of(graph, name->context);

        name->text[sizeof name->text - 1] = '\0';
        if (group)
            group->name = name->text;
    }
}

/* Each receiver's tally is taken from its sender's, and only those with a rest are left. */
static void add_unreceived(struct ft_graph *graph, struct ft_survey *second)
{
    struct ft_seen_tally *tallies = second->tallies.items;
    size_t count = 0;

    FT_SORT(second->tallies, compare_tallies);
    for (size_t i = 0; i < second->tallies.count; i++) {
        struct ft_seen_tally rest = tallies[i];

        for (; i + 1 < second->tallies.count && compare_tallies(&rest, &tallies[i + 1]) == 0; i++) {
            rest.tally.count += tallies[i + 1].tally.count;
            rest.tally.keys += tallies[i + 1].tally.keys;
            rest.tally.checks += tallies[i + 1].tally.checks;
        }
        if ((rest.tally.count || rest.tally.keys || rest.tally.checks) && is_rank(graph, rest.to) &&
            is_rank(graph, rest.from)) {
            struct ft_node *node = &graph->nodes[rest.to];

            node->unreceived.items =
                node->unreceived.count++ ? node->unreceived.items : &tallies[count];
            tallies[count++] = rest;
        }
    }
    second->tallies.count = count;
}

/* How many of the messages that are on their way to TO fit the RECEIVE. */
static int64_t count_unreceived(const struct ft_node *to, const struct ft_group *group,
                                const struct ft_operation *receive)
{
    int first = (int)ft_tally_place(group->id, receive->tag == FT_ANY ? 0 : receive->tag);
    int end = first + (receive->tag == FT_ANY ? FT_TAG_CLASSES : 1);
    int64_t count = 0;

    FT_EACH (rest, to->unreceived) {
        uint64_t key;

        if (rest->place < first || rest->place >= end ||
            (receive->peer == FT_ANY ? !ft_group_member(group, rest->from)
                                     : rest->from != receive->peer))
            continue;
        if (!ft_tally_decode(&rest->tally, &key))
            return FT_UNTOLD;
        if (ft_key_is_on(key, group->id) &&
            (receive->tag == FT_ANY || receive->tag == ft_key_tag(key)))
            count += (int64_t)rest->tally.count;
    }
    return count;
}

static bool are_alike(const struct ft_operation *a, const struct ft_operation *b)
{
    return a->context == b->context && a->peer == b->peer && a->tag == b->tag;
}

/* Like receives are matched in the order of their posting, which is that of the list. */
static enum ft_prospect prospect_of_receive(const struct ft_node *node, const struct ft_need *need)
{
    int64_t ahead = 0;

    for (const struct ft_need *other = need; other-- > node->needs.items &&
                                             other->operation.kind == FT_OP_RECEIVE &&
                                             are_alike(&other->operation, &need->operation);)
        ahead++;
    return count_unreceived(node, need->group, &need->operation) > ahead ? FT_UNDER_WAY : FT_UNMET;
}

/* How many like messages the rank has sent since, at most. */
static int64_t count_later(const struct ft_node *node, const struct ft_need *need)
{
    int64_t count = 0;

    if (need->operation.number == UINT64_MAX)
        return 0;
    FT_EACH (other, node->needs)
        count += other->operation.number == UINT64_MAX && ft_need_is_send(other) &&
                 are_alike(&other->operation, &need->operation);
    return count + (int64_t)need->operation.number;
}

/* A message is unmatched if more like it, up to itself, are on their way than receives are posted.
 */
static enum ft_prospect prospect_of_send(const struct ft_graph *graph, const struct ft_need *need)
{
    const struct ft_operation *send = &need->operation;
    const struct ft_node *sender = &graph->nodes[need->rank];
    const struct ft_node *target = &graph->nodes[send->peer];
    int64_t count = count_unreceived(target, need->group,
                                     &(struct ft_operation){.peer = need->rank, .tag = send->tag});

    if (count == FT_UNTOLD || sender->seen.has_loose_counts || target->seen.has_loose_counts)
        return FT_UNDER_WAY;
    if (count == 0)
        return FT_FINISHED;
    count -= count_later(sender, need);
    FT_EACH (posted, target->needs) {
        const struct ft_operation *receive = &posted->operation;

        count -= receive->kind == FT_OP_RECEIVE && receive->context == send->context &&
                 (receive->peer == FT_ANY || receive->peer == need->rank) &&
                 (receive->tag == FT_ANY || receive->tag == send->tag);
    }
    return count > 0 ? FT_UNMET : FT_UNDER_WAY;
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
    uint64_t key = XXH3_64bits_withSeed(&need->operation.number, sizeof(uint64_t), need->group->id);

    if (!ft_map_get(meetings, key)) {
        struct ft_meeting *meeting = new_meeting(graph, need->group, need->operation.number);

        /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
        FT_APPEND(graph->meetings, meeting);
        ft_map_set(meetings, key, (uintptr_t)meeting);
    }
    return (const struct ft_meeting *)ft_map_get(meetings, key);
}

/* A peer that does not list the context has not counted its messages on it. */
static enum ft_prospect prospect_of_message(const struct ft_graph *graph,
                                            const struct ft_need *need)
{
    const struct ft_operation *operation = &need->operation;
    bool is_wildcard = operation->kind == FT_OP_RECEIVE && operation->peer == FT_ANY;

    if (!is_wildcard && !is_rank(graph, operation->peer))
        return FT_UNDER_WAY;
    if (!is_wildcard && graph->nodes[operation->peer].seen.standing == FT_DEAD)
        return FT_UNMET;
    if (is_wildcard ? !need->group->is_whole : !ft_group_member(need->group, operation->peer))
        return FT_UNDER_WAY;
    return operation->kind == FT_OP_RECEIVE ? prospect_of_receive(&graph->nodes[need->rank], need)
                                            : prospect_of_send(graph, need);
}

static void add_needs(struct ft_graph *graph, struct ft_survey *first)
{
    struct ft_map meetings = {0};

    FT_SORT(first->operations, compare_operations);
    FT_EACH (seen, first->operations)
        if (is_rank(graph, seen->rank) && graph->nodes[seen->rank].seen.standing != FT_WORKING)
            FT_APPEND(graph->needs, (struct ft_need){.rank = seen->rank,
                                                     .is_awaited = seen->is_awaited,
                                                     .operation = seen->operation});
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
        } else {
            need->prospect = prospect_of_message(graph, need);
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
    add_unreceived(&graph, second);
    add_needs(&graph, first);
    return graph;
}

void ft_graph_free(struct ft_graph *graph)
{
    FT_EACH (meeting, graph->meetings) {
        FT_CLEAR((*meeting)->absent);
        free(*meeting);
    }
    FT_CLEAR(graph->meetings);
    FT_CLEAR(graph->groups);
    FT_CLEAR(graph->needs);
    free(graph->nodes);
}
