#include "tools/restart/sets.h"

enum { LOOK_AHEAD = 64, LOOK_ALONG = 16, MOST_LAG = 2 };

struct bond {
    struct ft_generation *a, *b;
    int64_t pause; /* the shorter ones are made first */
    uint64_t kind; /* the same for bonds between the same two series of one rank; or 0 */
    bool is_short;
};

FT_LIST(bonds, struct bond);

static const struct ft_file_event *first_event(const struct ft_generation *generation)
{
    return &generation->acts[0]->logged->event;
}

static void bond_with_like(struct bonds *bonds, struct ft_map *firsts, uint64_t key,
                           struct ft_generation *generation)
{
    struct ft_generation *first = (struct ft_generation *)ft_map_get(firsts, key);

    if (first)
        FT_APPEND(*bonds, (struct bond){first, generation, INT64_MIN, 0, true});
    else
        ft_map_set(firsts, key, (uintptr_t)generation);
}

/* Whether a collective lies between it and the generations beside it. */
static bool is_paced(const struct ft_generation *generation)
{
    const struct ft_generation *other = generation->before ? generation->before : generation->after;

    return other && !(first_event(generation)->flags & FT_EVENT_BY_CHILD) &&
           first_event(other)->collectives != first_event(generation)->collectives;
}

/* Ranks that each work through tasks of their own soon get far apart in their counts. */
static void bond_in_step(struct bonds *bonds, struct ft_generations all)
{
    struct ft_map highest = {0};
    struct ft_map firsts = {0};
    struct ft_map apart = {0};

    FT_EACH (each, all) {
        uint64_t key = (*each)->series->pattern;

        ft_map_set(&highest, key, ft_max(ft_map_get(&highest, key), first_event(*each)->ordinal));
    }
    FT_EACH (each, all) {
        const struct ft_generation *last = *each;
        uint64_t ordinal = first_event(last)->ordinal;
        uint64_t step = last->before ? ordinal - first_event(last->before)->ordinal : ordinal;

        if (!last->after &&
            ft_map_get(&highest, last->series->pattern) >= ordinal + (MOST_LAG + 1) * step)
            ft_map_set(&apart, last->series->pattern, true);
    }
    /* A rank that has written its file only once has no pace, but the others may. */
    FT_EACH (each, all)
        if (is_paced(*each))
            ft_map_set(&firsts, ft_hash_pair(first_event(*each)->ordinal, (*each)->series->pattern),
                       (uintptr_t)*each);
    FT_EACH (each, all) {
        const struct ft_file_event *event = first_event(*each);

        if (is_paced(*each))
            bond_with_like(bonds, &firsts, ft_hash_pair(event->collectives, 0), *each);
        else if (!ft_map_get(&apart, (*each)->series->pattern) &&
                 !(event->flags & FT_EVENT_BY_CHILD))
            bond_with_like(bonds, &firsts, ft_hash_pair(event->ordinal, (*each)->series->pattern),
                           *each);
    }
    ft_map_clear(&highest);
    ft_map_clear(&firsts);
    ft_map_clear(&apart);
}

/* Of a file that has been written only once, the period is a mere guess. It is then no longer than
 * SHORTEST_BETWEEN, which is that of whatever was written between the two. */
static struct bond bond_in_time(struct ft_generation *a, struct ft_generation *b, int64_t end,
                                int64_t shortest_between)
{
    bool is_guessed = a->series->length == 1 && b->series->length == 1;
    int64_t period = ft_shorter(ft_shorter(a->series->period, b->series->period),
                                is_guessed ? shortest_between : INT64_MAX);
    struct bond bond = {a, b, b->begin - end, 0, b->begin - end <= ft_short_pause(period)};

    if (a->series->rank == b->series->rank)
        bond.kind = ft_hash_pair((uintptr_t)a->series, (uintptr_t)b->series);
    return bond;
}

/* Each is held against the next one that is not written much more often, so that a file of every
 * step does not come between the members of a checkpoint. One that is still being written by then
 * fills the pause. */
static void bond_neighbours(struct bonds *bonds, struct ft_generation **items, size_t count)
{
    struct ft_generation *longest = NULL;

    for (size_t i = 0; i < count; i++) {
        struct ft_generation *first = items[i];
        int64_t between = INT64_MAX;

        if (longest && longest != items[i - 1])
            FT_APPEND(*bonds, bond_in_time(longest, first, longest->end, between));
        if (!longest || first->end > longest->end)
            longest = first;
        for (size_t j = i + 1; j < count && j <= i + LOOK_AHEAD; j++) {
            bool is_as_rare = 2 * items[j]->series->period >= first->series->period;

            if (j == i + 1 || is_as_rare)
                FT_APPEND(*bonds, bond_in_time(first, items[j], first->end, between));
            if (is_as_rare)
                break;
            between = ft_shorter(between, items[j]->series->period);
        }
    }
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ft_generation *a = *(struct ft_generation *const *)left;
    const struct ft_generation *b = *(struct ft_generation *const *)right;

    return a->series->rank != b->series->rank ? FT_ORDER(a->series->rank, b->series->rank)
                                              : FT_ORDER(a->acts[0], b->acts[0]);
}

static void bond_within_ranks(struct bonds *bonds, struct ft_generations all)
{
    struct ft_generations sorted = {0};

    /* NOLINTBEGIN(bugprone-sizeof-expression): its items are pointers */
    FT_EXTEND(sorted, all);
    FT_SORT(sorted, compare_ranks);
    /* NOLINTEND(bugprone-sizeof-expression) */
    for (size_t first = 0, end = 0; first < sorted.count; first = end) {
        while (end < sorted.count &&
               sorted.items[end]->series->rank == sorted.items[first]->series->rank)
            end++;
        bond_neighbours(bonds, sorted.items + first, end - first);
    }
    FT_CLEAR(sorted);
}

/* A rank that is held up once between two files has not begun another checkpoint. */
static void follow_the_rule(struct bonds bonds)
{
    struct ft_map votes = {0};

    FT_EACH (bond, bonds)
        ft_map_set(&votes, bond->kind, ft_map_get(&votes, bond->kind) + (bond->is_short ? 1 : -1));
    FT_EACH (bond, bonds)
        bond->is_short |= bond->kind && (int64_t)ft_map_get(&votes, bond->kind) >= 0;
    ft_map_clear(&votes);
}

/* Those count least, since ranks may be far apart. */
static bool spans_ranks_by_time(const struct bond *bond)
{
    return !bond->kind && bond->pause != INT64_MIN;
}

static bool may_be_scratch(const struct ft_generation *generation)
{
    return ft_act_subject(generation->acts[0])->may_be_scratch;
}

/* Bonds with any come last, so that scratch files cannot part the members of a checkpoint. */
static int scratch_ends(const struct bond *bond)
{
    return may_be_scratch(bond->a) + may_be_scratch(bond->b);
}

/* How long its series took to come round, then; 0 if it never has. */
static int64_t cycle_of(const struct ft_generation *generation)
{
    if (generation->before)
        return generation->begin - generation->before->begin;
    return generation->after ? generation->after->begin - generation->begin : 0;
}

/* Such a bond comes late, so that a status file cannot part the members of a checkpoint. */
static bool is_out_of_step(const struct bond *bond)
{
    int64_t a = cycle_of(bond->a);
    int64_t b = cycle_of(bond->b);

    if (a && b)
        return a > 2 * b || b > 2 * a;
    return ft_generation_writes(bond->a) && ft_generation_writes(bond->b) &&
           (bond->a->before || bond->b->before);
}

static int compare_bonds(const void *left, const void *right)
{
    const struct bond *a = left;
    const struct bond *b = right;

    if (scratch_ends(a) != scratch_ends(b))
        return FT_ORDER(scratch_ends(a), scratch_ends(b));

    if (is_out_of_step(a) != is_out_of_step(b))
        return is_out_of_step(a) ? 1 : -1;
    if (spans_ranks_by_time(a) != spans_ranks_by_time(b))
        return spans_ranks_by_time(a) ? 1 : -1;

    return a->pause != b->pause ? FT_ORDER(a->pause, b->pause)
                                : FT_ORDER(a->b->acts[0], b->b->acts[0]);
}

static bool share_a_series(struct ft_generation *small, const struct ft_generation *large)
{
    FT_EACH_MEMBER (member, small) {
        const struct ft_generation *before = member->before;
        const struct ft_generation *after = member->after;

        for (int i = 0; i < LOOK_ALONG && (before || after); i++) {
            if ((before && before->leader == large) || (after && after->leader == large))
                return true;
            before = before ? before->before : NULL;
            after = after ? after->after : NULL;
        }
    }
    return false;
}

static void join(struct ft_generation *a, struct ft_generation *b, bool is_certain)
{
    struct ft_generation *small = a->members < b->members ? a : b;
    struct ft_generation *large = small == a ? b : a;

    if (a == b || (!is_certain && share_a_series(small, large)))
        return;
    large->last_member->next_member = small;
    large->last_member = small->last_member;
    large->members += small->members;
    for (struct ft_generation *member = small; member; member = member->next_member)
        member->leader = large;
}

static int compare_beginnings(const void *left, const void *right)
{
    return FT_ORDER(((const struct bond *)left)->b->acts[0],
                    ((const struct bond *)right)->b->acts[0]);
}

static bool were_together_last_time(const struct bond *bond)
{
    const struct ft_generation *a = bond->a->before;
    const struct ft_generation *b = bond->b->before;

    return a && b && a->series != b->series && a->leader == b->leader;
}

/* A file that was written just before a checkpoint, and again just after, may have parted it. */
static void mend_parted_sets(struct bonds bonds)
{
    FT_SORT(bonds, compare_beginnings);
    FT_EACH (bond, bonds)
        if (bond->is_short && were_together_last_time(bond))
            join(bond->a->leader, bond->b->leader, true);
}

void ft_sets_find(struct ft_generations all)
{
    struct bonds bonds = {0};

    FT_EACH (each, all) {
        (*each)->leader = (*each)->last_member = *each;
        (*each)->members = 1;
    }
    bond_in_step(&bonds, all);
    bond_neighbours(&bonds, all.items, all.count);
    bond_within_ranks(&bonds, all);
    follow_the_rule(bonds);
    FT_SORT(bonds, compare_bonds);
    FT_EACH (bond, bonds)
        if (bond->is_short)
            join(bond->a->leader, bond->b->leader, false);
    mend_parted_sets(bonds);
    FT_CLEAR(bonds);
}
