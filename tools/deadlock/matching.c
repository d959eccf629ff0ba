#include "tools/deadlock/matching.h"

#include "common/hash.h"
#include "store/blockset.h"
#include "tools/deadlock/tallies.h"

/* What the receives so far have left of one kind of message. */
struct stock {
    int64_t left;           /* at most; or FT_UNTOLD */
    int64_t rivals;         /* of those, how many had a choice, and so may have left less */
    bool rests_on_wildcard; /* which would leave more, if another member sent it something first */
};

struct taking {
    const struct ft_node *node;
    struct stock *stocks; /* in the order of its `unreceived` */
    struct ft_map pools;  /* by kind of wildcard: how many messages it has left at most, plus one */
};

/* The places in TO's `unreceived` that are of the sender FROM, or of any. */
static struct ft_range places_of(const struct ft_node *to, int from)
{
    struct ft_range range = {0, to->unreceived.count};

    if (from == FT_ANY)
        return range;
    while (range.start < range.end) {
        size_t middle = (range.start + range.end) / 2;

        if (to->unreceived.items[middle].from < from)
            range.start = middle + 1;
        else
            range.end = middle;
    }
    while (range.end < to->unreceived.count && to->unreceived.items[range.end].from == from)
        range.end++;
    return range;
}

/* Whether those that are on their way may be on the context of GROUP, with TAG or with any. */
static bool may_fit(const struct ft_unreceived *rest, const struct ft_group *group, int tag)
{
    if (rest->place != (int)ft_tally_place(group->id, tag == FT_ANY ? rest->place : tag))
        return false;
    if (rest->count == FT_UNTOLD)
        return ft_group_member(group, rest->from);
    return ft_key_is_on(rest->key, group->id) && (tag == FT_ANY || tag == ft_key_tag(rest->key));
}

/* Like wildcards take one each from the same messages, whichever each takes. */
static int64_t take_from_pool(struct taking *taking, const struct ft_operation *receive,
                              int64_t fitting)
{
    uint64_t likeness[] = {receive->context, receive->peer, receive->tag};
    uint64_t key = XXH3_64bits(likeness, sizeof likeness);
    int64_t known = (int64_t)ft_map_get(&taking->pools, key);
    int64_t left = (known && known - 1 < fitting ? known - 1 : fitting) - 1;

    ft_map_set(&taking->pools, key, left + 1);
    return left;
}

static enum ft_prospect take(struct taking *taking, struct ft_need *need)
{
    const struct ft_operation *receive = &need->operation;
    const struct ft_unreceived *unreceived = taking->node->unreceived.items;
    struct ft_range places = places_of(taking->node, receive->peer);
    int64_t fitting = 0;
    int64_t uncontested = 0;
    int kinds = 0;
    int64_t left;

    for (size_t i = places.start; i < places.end; i++) {
        if (!may_fit(&unreceived[i], need->group, receive->tag))
            continue;
        if (taking->stocks[i].left == FT_UNTOLD)
            return FT_UNDER_WAY;
        fitting += taking->stocks[i].left;
        uncontested += taking->stocks[i].left > taking->stocks[i].rivals;
        kinds += taking->stocks[i].left > 0;
        need->may_be_left_one |= taking->stocks[i].rests_on_wildcard;
    }
    if (!fitting)
        return FT_UNMET;
    need->has_choice = kinds > 1;
    need->may_have_lost = !uncontested;
    left =
        ft_operation_has_wildcard(receive) ? take_from_pool(taking, receive, fitting) : fitting - 1;
    for (size_t i = places.start; i < places.end; i++) {
        struct stock *stock = &taking->stocks[i];

        if (!may_fit(&unreceived[i], need->group, receive->tag))
            continue;
        stock->rivals += need->has_choice;
        stock->rests_on_wildcard |= stock->left > left && ft_need_has_any_source(need);
        stock->left = (int64_t)ft_min(stock->left, left);
    }
    return FT_UNDER_WAY;
}

/* A peer that does not list the context has not counted its messages on it. */
static bool is_counted(const struct ft_need *need)
{
    bool is_wildcard = need->operation.kind == FT_OP_RECEIVE && need->operation.peer == FT_ANY;

    return is_wildcard ? need->group->is_whole
                       : ft_group_member(need->group, need->operation.peer) != NULL;
}

static bool has_dead_peer(const struct ft_graph *graph, const struct ft_need *need)
{
    return ft_graph_has_rank(graph, need->operation.peer) &&
           graph->nodes[need->operation.peer].seen.standing == FT_DEAD;
}

static int compare_postings(const void *left, const void *right)
{
    return FT_ORDER((*(struct ft_need *const *)left)->operation.number,
                    (*(struct ft_need *const *)right)->operation.number);
}

static void match_receives(const struct ft_graph *graph, const struct ft_node *node)
{
    struct taking taking = {
        .node = node,
        .stocks = ft_list_grow(NULL, 0, (node->unreceived.count + 1) * sizeof(struct stock))};
    FT_LIST(, struct ft_need *) receives = {0};

    for (size_t i = 0; i < node->unreceived.count; i++)
        taking.stocks[i] = (struct stock){.left = node->unreceived.items[i].count};
    /* NOLINTBEGIN(bugprone-sizeof-expression): its items are pointers */
    FT_EACH (need, node->needs)
        if (need->group && need->operation.kind == FT_OP_RECEIVE)
            FT_APPEND(receives, need);
    FT_SORT(receives, compare_postings);
    /* NOLINTEND(bugprone-sizeof-expression) */
    FT_EACH (each, receives)
        if (has_dead_peer(graph, *each))
            (*each)->prospect = FT_UNMET;
        else if (is_counted(*each))
            (*each)->prospect = take(&taking, *each);
    FT_CLEAR(receives);
    ft_map_clear(&taking.pools);
    free(taking.stocks);
}

/* How many messages like that of the SEND are on their way to its target. */
static int64_t count_like(const struct ft_node *target, const struct ft_need *send)
{
    struct ft_range places = places_of(target, send->rank);

    for (size_t i = places.start; i < places.end; i++)
        if (may_fit(&target->unreceived.items[i], send->group, send->operation.tag))
            return target->unreceived.items[i].count;
    return 0;
}

/* How many of those the rank has sent since, at most. */
static int64_t count_later(const struct ft_node *sender, const struct ft_need *need)
{
    const struct ft_operation *send = &need->operation;
    int64_t count = ft_tally_count(need->later, ft_message_key(send->context, send->tag));

    FT_EACH (other, sender->needs)
        count += other != need && other->operation.number == FT_LAST_POSTED &&
                 ft_need_is_send(other) && other->operation.context == send->context &&
                 other->operation.peer == send->peer && other->operation.tag == send->tag;
    return count;
}

/* A message is unmatched if more like it, up to itself, are on their way than receives are posted.
 */
static enum ft_prospect prospect_of_send(const struct ft_graph *graph, struct ft_need *need)
{
    const struct ft_operation *send = &need->operation;
    const struct ft_node *sender = &graph->nodes[need->rank];
    const struct ft_node *target = &graph->nodes[send->peer];
    int64_t count = count_like(target, need);
    int64_t choosers = 0;

    if (count == FT_UNTOLD || sender->seen.has_loose_counts || target->seen.has_loose_counts)
        return FT_UNDER_WAY;
    if (count == 0)
        return FT_FINISHED;
    count -= count_later(sender, need);
    FT_EACH (posted, target->needs) {
        const struct ft_operation *receive = &posted->operation;
        bool fits = receive->kind == FT_OP_RECEIVE && receive->context == send->context &&
                    (receive->peer == FT_ANY || receive->peer == need->rank) &&
                    (receive->tag == FT_ANY || receive->tag == send->tag);

        count -= fits;
        choosers += fits && posted->has_choice;
    }
    need->may_have_lost = count <= 0 && count + choosers > 0;
    return count > 0 ? FT_UNMET : FT_UNDER_WAY;
}

void ft_matching_find(struct ft_graph *graph)
{
    for (int rank = 0; rank < graph->ranks; rank++)
        match_receives(graph, &graph->nodes[rank]);
    FT_EACH (need, graph->needs) {
        if (!need->group || !ft_need_is_send(need))
            continue;
        if (has_dead_peer(graph, need))
            need->prospect = FT_UNMET;
        else if (is_counted(need))
            need->prospect = prospect_of_send(graph, need);
    }
}
