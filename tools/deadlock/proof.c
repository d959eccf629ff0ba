#include "tools/deadlock/proof.h"

#include "common/deadlines.h"
#include "tools/deadlock/matching.h"
#include "tools/deadlock/stillness.h"
#include "tools/deadlock/tallies.h"

/* A claim that something is stuck. It falls once more of its grounds have than it can spare. The
 * first claims are the ranks', and the next the needs'. */
struct claim {
    int64_t spare;
    bool has_fallen;
    size_t last_use; /* in the list of uses, plus one */
};

struct use {
    size_t claim, earlier;
};

struct proof {
    struct ft_graph *graph;
    FT_LIST(, struct claim) claims;
    FT_LIST(, struct use) uses;
    struct ft_map shared; /* claims, by the address of what they are about */
};

enum { NONE = 0 }; /* the claim of rank 0 is never one that is looked up */

static size_t new_claim(struct proof *proof, int64_t spare)
{
    FT_APPEND(proof->claims, (struct claim){.spare = spare});
    return proof->claims.count - 1;
}

static void rest_on(struct proof *proof, size_t claim, size_t ground)
{
    FT_APPEND(proof->uses, (struct use){claim, proof->claims.items[ground].last_use});
    proof->claims.items[ground].last_use = proof->uses.count;
}

/* Another of its threads could release a rank that waits for it, even if one is stuck. */
static void rest_on_rank(struct proof *proof, size_t claim, int rank)
{
    const struct ft_node *node = &proof->graph->nodes[rank];

    if (node->seen.has_company && !ft_node_is_gone(node))
        proof->claims.items[claim].spare--;
    else
        rest_on(proof, claim, rank);
}

/* That no member of GROUP will do anything more, and with MUST_BE_STILL that each is still. */
static size_t all_are_held(struct proof *proof, const struct ft_group *group, bool must_be_still)
{
    uint64_t key = (uintptr_t)group + must_be_still;
    size_t claim = ft_map_get(&proof->shared, key);

    if (claim != NONE)
        return claim;
    claim = new_claim(proof, group->is_whole ? 0 : -1);
    FT_EACH (member, group->members) {
        rest_on_rank(proof, claim, member->rank);
        proof->claims.items[claim].spare -=
            must_be_still && !proof->graph->nodes[member->rank].is_still;
    }
    ft_map_set(&proof->shared, key, claim);
    return claim;
}

/* That some member will never come to the MEETING. With ONLY_GONE, others do not count. */
static size_t one_stays_away(struct proof *proof, const struct ft_meeting *meeting, bool only_gone)
{
    uint64_t key = (uintptr_t)meeting + only_gone;
    size_t claim = ft_map_get(&proof->shared, key);

    if (claim != NONE)
        return claim;
    claim = new_claim(proof, -1);
    FT_EACH (rank, meeting->absent)
        if (!only_gone || ft_node_is_gone(&proof->graph->nodes[*rank])) {
            proof->claims.items[claim].spare++;
            rest_on_rank(proof, claim, (int)*rank);
        }
    ft_map_set(&proof->shared, key, claim);
    return claim;
}

/* That the member at PLACE will never come. */
static size_t root_stays_away(struct proof *proof, const struct ft_meeting *meeting, int place)
{
    uint64_t key = ft_hash_pair((uintptr_t)meeting, place);
    size_t claim = ft_map_get(&proof->shared, key);

    if (claim != NONE)
        return claim;
    claim = new_claim(proof, -1);
    FT_EACH (member, meeting->group->members)
        if (member->context.place == place && member->context.collectives < meeting->number) {
            proof->claims.items[claim].spare++;
            rest_on_rank(proof, claim, member->rank);
        }
    ft_map_set(&proof->shared, key, claim);
    return claim;
}

/* Adds a ground to a claim for which any one will do, and that began with none. */
static void add_alternative(struct proof *proof, size_t claim, size_t ground)
{
    proof->claims.items[claim].spare++;
    rest_on(proof, claim, ground);
}

static size_t rank_is_held(struct proof *proof, int rank)
{
    size_t claim = new_claim(proof, 0);

    rest_on_rank(proof, claim, rank);
    return claim;
}

/* That NEED, which is unmet, cannot have returned and never will; or NONE. */
static size_t cannot_return(struct proof *proof, const struct ft_need *need)
{
    const struct ft_operation *operation = &need->operation;
    const struct ft_context *own;
    bool is_root;

    if (operation->kind == FT_OP_SEND)
        return NONE;
    if (operation->kind != FT_OP_COLLECTIVE)
        return ft_need_has_any_source(need) ? all_are_held(proof, need->group, false)
                                            : rank_is_held(proof, operation->peer);
    own = ft_group_member(need->group, need->rank);
    is_root = own && own->place == operation->signature.root;
    if (operation->signature.pattern == FT_PATTERN_ALL ||
        (operation->signature.pattern == FT_PATTERN_TO_ROOT && is_root))
        return one_stays_away(proof, need->meeting, false);
    return operation->signature.pattern == FT_PATTERN_FROM_ROOT && !is_root
               ? root_stays_away(proof, need->meeting, operation->signature.root)
               : NONE;
}

/* Grounds the CLAIM that NEED, which is unmet, will not return unless it has already. A member that
 * has left without a collective will do for a call that has had the time to return without it. Some
 * programs do get away with that for a window or a file. */
static void ground_on_stillness(struct proof *proof, size_t claim, const struct ft_need *need)
{
    const struct ft_operation *operation = &need->operation;
    const struct ft_node *node = &proof->graph->nodes[need->rank];

    if (operation->kind == FT_OP_SEND && node->is_still &&
        proof->graph->nodes[operation->peer].is_still)
        add_alternative(proof, claim, rank_is_held(proof, operation->peer));
    if (operation->kind != FT_OP_COLLECTIVE)
        return;
    add_alternative(proof, claim, all_are_held(proof, need->group, true));
    if (operation->signature.pattern != FT_PATTERN_OF_OBJECT &&
        (node->is_still || (node->needs.count == 1 && node->seen.quiet_for >= FT_WAIT_QUIET)))
        add_alternative(proof, claim, one_stays_away(proof, need->meeting, true));
}

/* Grounds the CLAIM that NEED, which may have been met, will not release its rank. Between still
 * ranks of one host it is over by now if it was. A network or a file system may stall for any time.
 */
static void ground_on_being_over(struct proof *proof, size_t claim, const struct ft_need *need)
{
    const struct ft_node *node = &proof->graph->nodes[need->rank];
    const struct ft_operation *operation = &need->operation;
    const struct ft_node *peer;

    if (!node->is_still || (node->seen.any_will_do && !need->may_have_lost) ||
        (need->meeting && operation->signature.pattern == FT_PATTERN_OF_OBJECT))
        return;
    if (need->meeting || operation->peer == FT_ANY) {
        if (need->group->is_on_one_host)
            add_alternative(proof, claim, all_are_held(proof, need->group, true));
        return;
    }
    peer = &proof->graph->nodes[operation->peer];
    if (peer->is_still && peer->seen.host == node->seen.host)
        add_alternative(proof, claim, rank_is_held(proof, operation->peer));
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): each rank and each need has a claim */
/* A wait for all is stuck on any one need that cannot have returned. Other unmet ones may have, so
 * those count only if no need that is left can release it. */
static void ground_rank(struct proof *proof, const struct ft_node *node)
{
    size_t rank = node->seen.rank;
    bool has_unmet = false;
    size_t all;

    if (node->seen.standing == FT_DEAD || (node->seen.standing == FT_LEFT && node->is_settled))
        proof->claims.items[rank].spare = 0;
    if (node->seen.standing != FT_BLOCKED || !node->is_settled)
        return;
    all = new_claim(proof, 0);
    FT_EACH (need, node->needs) {
        size_t claim = proof->graph->ranks + (need - proof->graph->needs.items);
        size_t certainly;

        if (!need->is_awaited || (need->prospect == FT_FINISHED && !node->seen.any_will_do))
            continue;
        has_unmet |= ft_need_may_be_unmet(need);
        rest_on(proof, all, claim);
        if (need->prospect != FT_UNMET) {
            ground_on_being_over(proof, claim, need);
            continue;
        }
        ground_on_stillness(proof, claim, need);
        certainly = cannot_return(proof, need);
        if (certainly != NONE)
            add_alternative(proof, claim, certainly);
        if (certainly != NONE && !node->seen.any_will_do)
            add_alternative(proof, rank, certainly);
    }
    if (has_unmet)
        add_alternative(proof, rank, all);
}

static void let_fall(struct proof *proof)
{
    struct claim *claims = proof->claims.items;
    FT_LIST(, size_t) falling = {0};

    for (size_t i = 0; i < proof->claims.count; i++)
        if ((claims[i].has_fallen = claims[i].spare < 0))
            FT_APPEND(falling, i);
    for (size_t i = 0; i < falling.count; i++)
        for (size_t use = claims[falling.items[i]].last_use; use;
             use = proof->uses.items[use - 1].earlier) {
            size_t claim = proof->uses.items[use - 1].claim;

            if (--claims[claim].spare < 0 && !claims[claim].has_fallen) {
                claims[claim].has_fallen = true;
                FT_APPEND(falling, claim);
            }
        }
    FT_CLEAR(falling);
}

int ft_proof_find(struct ft_graph *graph)
{
    struct proof proof = {.graph = graph};
    int stuck = 0;

    ft_tallies_read(graph);
    ft_matching_find(graph);
    ft_stillness_find(graph);
    for (size_t i = 0; i < graph->ranks + graph->needs.count; i++)
        new_claim(&proof, -1);
    for (int rank = 0; rank < graph->ranks; rank++)
        ground_rank(&proof, &graph->nodes[rank]);
    let_fall(&proof);
    for (int rank = 0; rank < graph->ranks; rank++) {
        struct ft_node *node = &graph->nodes[rank];

        node->is_stuck = node->seen.standing == FT_BLOCKED && !proof.claims.items[rank].has_fallen;
        stuck += node->is_stuck;
    }
    for (size_t i = 0; i < graph->needs.count; i++)
        graph->needs.items[i].is_stuck = ft_need_may_be_unmet(&graph->needs.items[i]) &&
                                         graph->nodes[graph->needs.items[i].rank].is_stuck &&
                                         !proof.claims.items[graph->ranks + i].has_fallen;
    FT_CLEAR(proof.claims);
    FT_CLEAR(proof.uses);
    ft_map_clear(&proof.shared);
    return stuck;
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

static bool are_sources_gone(const struct ft_graph *graph, const struct ft_need *need)
{
    if (!ft_need_has_any_source(need))
        return ft_node_is_gone(&graph->nodes[need->operation.peer]);
    FT_EACH (member, need->group->members)
        if (member->rank != need->rank && !ft_node_is_gone(&graph->nodes[member->rank]))
            return false;
    return need->group->members.count > 1;
}

bool ft_proof_polls_in_vain(const struct ft_graph *graph, const struct ft_node *node)
{
    bool awaits = false;

    FT_EACH (need, node->needs) {
        if (need->is_awaited &&
            (need->prospect != FT_UNMET || need->operation.kind != FT_OP_RECEIVE ||
             !are_sources_gone(graph, need)))
            return false;
        awaits |= need->is_awaited;
    }
    return awaits && node->seen.standing == FT_POLLS;
}
