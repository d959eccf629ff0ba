#include "tools/deadlock/tallies.h"

/* To part two kinds, one must be guessed. Most programs' tags are below SMALL_TAGS. */
enum { SMALL_TAGS = 1024, MOST_TRIES = 1 << 22 };

struct kind {
    uint64_t key;
    int64_t count;
};

/* Whether all the messages of TALLY are of one KIND. */
static bool is_of_one_kind(struct ft_tally tally, struct kind *kind)
{
    if (!tally.count || tally.count > FT_MOST_IN_TALLY)
        return false;
    *kind = (struct kind){tally.keys / tally.count, (int64_t)tally.count};
    return tally.keys % tally.count == 0 && tally.checks == tally.count * ft_key_check(kind->key);
}

/* Whether some have this KEY, and all the others are of one kind. */
static bool is_of_two_kinds(struct ft_tally tally, uint64_t key, struct kind kinds[2])
{
    for (kinds[0] = (struct kind){key, 0}; tally.count > 1 && tally.count <= FT_MOST_IN_TALLY;) {
        ft_tally_add_kind(&tally, key, -1);
        kinds[0].count++;
        if (is_of_one_kind(tally, &kinds[1]))
            return true;
    }
    return false;
}

struct guessing {
    const struct ft_graph *graph;
    int64_t tries; /* that are left */
    struct kind kinds[2];
};

static bool guess(struct guessing *guessing, const struct ft_seen_tally *rest, uint64_t context,
                  int tag)
{
    guessing->tries--;
    if (tag == FT_ANY || (int)ft_tally_place(context, tag) != rest->place)
        return false;
    guessing->tries -= (int64_t)ft_min(rest->tally.count, FT_MOST_IN_TALLY);
    return is_of_two_kinds(rest->tally, ft_message_key(context, tag), guessing->kinds);
}

static bool guess_from_needs(struct guessing *guessing, const struct ft_seen_tally *rest, int rank)
{
    FT_EACH (need, guessing->graph->nodes[rank].needs)
        if (guessing->tries > 0 && need->group && !need->meeting &&
            guess(guessing, rest, need->operation.context, need->operation.tag))
            return true;
    return false;
}

static bool guess_small_tags(struct guessing *guessing, const struct ft_seen_tally *rest)
{
    FT_EACH (group, guessing->graph->groups)
        for (int tag = rest->place % FT_TAG_CLASSES; guessing->tries > 0 && tag < SMALL_TAGS;
             tag += FT_TAG_CLASSES)
            if (guess(guessing, rest, group->id, tag))
                return true;
    return false;
}

/* The counts of a rank that is at work are not of one moment, and not worth a guess. */
static bool can_part(struct guessing *guessing, const struct ft_seen_tally *rest)
{
    const struct ft_node *nodes = guessing->graph->nodes;

    if (guessing->tries <= 0 || !nodes[rest->to].is_settled || !nodes[rest->from].is_settled)
        return false;
    return guess_from_needs(guessing, rest, rest->to) ||
           guess_from_needs(guessing, rest, rest->from) || guess_small_tags(guessing, rest);
}

static void add_rest(struct ft_node *to, const struct ft_seen_tally *rest,
                     struct guessing *guessing)
{
    struct kind *kinds = guessing->kinds;
    int count = 1;

    if (!is_of_one_kind(rest->tally, kinds)) {
        if (can_part(guessing, rest))
            count = 2;
        else
            kinds[0] = (struct kind){.count = FT_UNTOLD};
    }
    for (int i = 0; i < count; i++)
        FT_APPEND(to->unreceived,
                  (struct ft_unreceived){rest->from, rest->place, kinds[i].key, kinds[i].count});
}

static int compare_tallies(const void *left, const void *right)
{
    const struct ft_seen_tally *a = left;
    const struct ft_seen_tally *b = right;

    if (a->to != b->to)
        return FT_ORDER(a->to, b->to);
    return a->from != b->from ? FT_ORDER(a->from, b->from) : FT_ORDER(a->place, b->place);
}

/* Each receiver's tally is taken from its sender's. */
void ft_tallies_read(struct ft_graph *graph)
{
    struct guessing guessing = {.graph = graph, .tries = MOST_TRIES};
    const struct ft_seen_tally *tallies = graph->tallies.items;

    FT_SORT(graph->tallies, compare_tallies);
    for (size_t i = 0; i < graph->tallies.count; i++) {
        struct ft_seen_tally rest = tallies[i];

        for (; i + 1 < graph->tallies.count && compare_tallies(&rest, &tallies[i + 1]) == 0; i++) {
            rest.tally.count += tallies[i + 1].tally.count;
            rest.tally.keys += tallies[i + 1].tally.keys;
            rest.tally.checks += tallies[i + 1].tally.checks;
        }
        if ((rest.tally.count || rest.tally.keys || rest.tally.checks) &&
            ft_graph_has_rank(graph, rest.to) && ft_graph_has_rank(graph, rest.from))
            add_rest(&graph->nodes[rest.to], &rest, &guessing);
    }
}

int64_t ft_tally_count(struct ft_tally tally, uint64_t key)
{
    struct kind kinds[2];

    if (is_of_one_kind(tally, kinds))
        return kinds[0].key == key ? kinds[0].count : 0;
    return is_of_two_kinds(tally, key, kinds) ? kinds[0].count : (int64_t)tally.count;
}
