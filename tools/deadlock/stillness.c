#include "tools/deadlock/stillness.h"

#include "common/deadlines.h"
#include "store/blockset.h"

static void add_load(uint64_t *load, uint64_t bytes)
{
    if (__builtin_add_overflow(*load, bytes, load))
        *load = FT_UNBOUNDED;
}

/* The counts of a rank that is not settled may hide a message that is on its way. */
static bool is_understood(const struct ft_graph *graph, const struct ft_need *need)
{
    const struct ft_node *peer;
    bool is_arriving = need->operation.kind == FT_OP_RECEIVE && need->prospect == FT_UNDER_WAY;

    if (!need->group)
        return need->prospect == FT_FINISHED;
    if (need->meeting || need->operation.peer == FT_ANY)
        return need->group->is_settled && (need->prospect == FT_UNMET || need->group->is_whole) &&
               !(is_arriving && need->group->has_unlisted_sends);
    if (!ft_graph_has_rank(graph, need->operation.peer))
        return false;
    peer = &graph->nodes[need->operation.peer];
    if (peer->seen.standing == FT_DEAD)
        return true;
    return peer->is_settled && ft_group_member(need->group, need->operation.peer) &&
           !(is_arriving && ft_node_has_unlisted_sends(peer));
}

static bool is_open_send(const struct ft_graph *graph, const struct ft_need *need)
{
    return ft_need_is_send(need) && need->prospect == FT_UNDER_WAY &&
           ft_graph_has_rank(graph, need->operation.peer);
}

static bool is_open_collective(const struct ft_need *need)
{
    return need->meeting && need->prospect == FT_UNDER_WAY;
}

/* The bytes that each rank may still have to move. Those of a receive are its sender's to tell:
 * once a send is complete, no more is left of it than a library buffers. */
static uint64_t *loads_of(const struct ft_graph *graph)
{
    size_t size = graph->ranks * sizeof(uint64_t);
    uint64_t *loads = memset(ft_list_grow(NULL, 0, size), 0, size);

    FT_EACH (need, graph->needs) {
        if (!is_understood(graph, need))
            loads[need->rank] = FT_UNBOUNDED;
        if (is_open_send(graph, need) || is_open_collective(need))
            add_load(&loads[need->rank], need->bytes);
        if (is_open_send(graph, need))
            add_load(&loads[need->operation.peer], need->bytes);
    }
    return loads;
}

static bool has_had_time(const struct ft_node *node, uint64_t load)
{
    int64_t spare = node->seen.quiet_for - FT_WAIT_QUIET;

    if (node->seen.standing == FT_DEAD)
        return true;
    return node->is_settled && !node->seen.has_loose_counts && spare >= 0 && load != FT_UNBOUNDED &&
           load / FT_BLOCK <= (uint64_t)spare / FT_WAIT_BLOCK_MOVED;
}

/* Whether every member has HAD_TIME. ANSWERS has those so far, by group and plus one. */
static bool have_all(const struct ft_group *group, const bool *had_time, struct ft_map *answers)
{
    bool all = true;

    if (ft_map_get(answers, group->id))
        return ft_map_get(answers, group->id) - 1;
    FT_EACH (member, group->members)
        all &= had_time[member->rank];
    ft_map_set(answers, group->id, all + 1);
    return all;
}

void ft_stillness_find(struct ft_graph *graph)
{
    bool *had_time = ft_list_grow(NULL, 0, graph->ranks);
    uint64_t *loads = loads_of(graph);
    struct ft_node *nodes = graph->nodes;
    struct ft_map answers = {0};

    for (int rank = 0; rank < graph->ranks; rank++)
        nodes[rank].is_still = had_time[rank] = has_had_time(&nodes[rank], loads[rank]);
    FT_EACH (need, graph->needs) {
        if (is_open_collective(need))
            nodes[need->rank].is_still &= have_all(need->group, had_time, &answers);
        if (is_open_send(graph, need)) {
            nodes[need->rank].is_still &= had_time[need->operation.peer];
            nodes[need->operation.peer].is_still &= had_time[need->rank];
        }
    }
    ft_map_clear(&answers);
    free(had_time);
    free(loads);
}
