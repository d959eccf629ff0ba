#include "tools/restart/series.h"

#include <ctype.h>

#include "common/hash.h"

enum { MOST_NUMBERS = 16, MANY_COLLECTIVES = 16 };

/* A pause is within a checkpoint if it is shorter than this part of a series' longest. */
enum { NEAR = 10 };

/* A name taken apart into its numbers and the rest. */
struct shape {
    uint64_t pattern;
    uint64_t numbers[MOST_NUMBERS];
    int count;
};

/* A part of a path that is nothing but a number, as a time is, counts as one. */
static size_t number_length(const char *path, const char *at)
{
    size_t whole = strspn(at, "0123456789.eE+-");

    if (at > path && at[-1] == '/' && (!at[whole] || at[whole] == '/'))
        return whole;
    return strspn(at, "0123456789");
}

static struct shape shape_of(const char *path, uint64_t seed)
{
    struct shape shape = {.pattern = seed};

    for (const char *at = path; *at;) {
        size_t length = isdigit((unsigned char)*at) ? number_length(path, at) : 0;
        int place = (int)ft_min(shape.count, MOST_NUMBERS - 1);

        if (length) {
            shape.numbers[place] = XXH3_64bits_withSeed(at, length, shape.numbers[place]);
            shape.count = place + 1;
            at += length;
        }
        length = strcspn(at, "0123456789");
        shape.pattern = XXH3_64bits_withSeed(at, length, shape.pattern);
        at += length;
    }
    return shape;
}

uint64_t ft_series_key_of_name(const char *path, int rank)
{
    return shape_of(path, rank).pattern;
}

/* Whether the program did steps of its work between two acts on like names. Its start-up, however
 * long, is then no measure of the time between checkpoints. */
static bool has_worked_between(const struct ft_act *before, const struct ft_act *act)
{
    bool replaces_it =
        ft_same(act->logged->path, before->logged->path) &&
        (act->kind != FT_ACT_WRITE || ft_act_has(act, FT_EVENT_FRESH | FT_EVENT_REWROTE));

    return act->begin - before->end > 4 * (before->end - before->begin) &&
           (replaces_it ||
            act->logged->event.collectives >= before->collectives + MANY_COLLECTIVES);
}

/* The acts of one rank on names of one pattern. */
struct family {
    uint64_t last[MOST_NUMBERS], before_last[MOST_NUMBERS];
    uint32_t recurring; /* a bit for each number that has come round again */
    int64_t begin, end;
    int64_t shortest_pause, longest_pause; /* between acts on different names */
    size_t changes;                        /* of name */
    bool has_third_name;
    uint64_t fewest_collectives, most_collectives; /* in one of those pauses */
    int64_t longest_going, shortest_returning; /* pauses before the second name, and the first */
    const struct ft_act *last_act;
    bool has_worked;
};

static void *entry(struct ft_timeline *timeline, struct ft_map *map, uint64_t key, size_t size)
{
    if (!ft_map_get(map, key))
        ft_map_set(map, key, (uintptr_t)ft_timeline_allocate(timeline, size));
    return (void *)ft_map_get(map, key);
}

static void note_change_of_name(struct family *family, const struct ft_act *act,
                                const struct shape *shape)
{
    int64_t pause = act->begin - family->last_act->end;
    uint64_t collectives = act->logged->event.collectives - family->last_act->collectives;

    family->fewest_collectives =
        family->changes ? ft_min(family->fewest_collectives, collectives) : collectives;
    family->most_collectives = ft_max(family->most_collectives, collectives);
    family->shortest_pause = ft_shorter(family->shortest_pause, pause);
    family->longest_pause = ft_longer(family->longest_pause, pause);
    if (family->changes % 2)
        family->shortest_returning = ft_shorter(family->shortest_returning, pause);
    else
        family->longest_going = ft_longer(family->longest_going, pause);
    if (family->changes++ && memcmp(family->before_last, shape->numbers, sizeof family->last) != 0)
        family->has_third_name = true;
    memcpy(family->before_last, family->last, sizeof family->last);
}

static void learn(struct family *family, struct ft_map *seen, const struct ft_act *act,
                  const struct shape *shape)
{
    if (!family->last_act)
        family->shortest_pause = family->shortest_returning = INT64_MAX / NEAR;
    else if (memcmp(family->last, shape->numbers, sizeof family->last) != 0)
        note_change_of_name(family, act, shape);
    family->has_worked |= family->last_act && has_worked_between(family->last_act, act);
    for (int i = 0; i < shape->count; i++) {
        uint64_t key = ft_hash_pair(shape->numbers[i], (uintptr_t)family + i);

        if (family->last[i] != shape->numbers[i] && ft_map_get(seen, key))
            family->recurring |= 1U << i;
        family->last[i] = shape->numbers[i];
        ft_map_set(seen, key, true);
    }
    family->begin = family->last_act ? family->begin : act->begin;
    family->end = act->begin;
    family->last_act = act;
}

/* A count of collectives measures work even where a rank was held up. */
static bool has_like_work_between_names(const struct family *family)
{
    return family->changes > 1 && family->fewest_collectives >= MANY_COLLECTIVES &&
           family->fewest_collectives == family->most_collectives;
}

/* Two names may take turns at uneven pauses too. If they were two blocks of one checkpoint, the
 * short pause would always be the one before the second. */
static bool takes_turns(const struct family *family)
{
    bool is_like_two_blocks = 2 * family->longest_going < family->shortest_returning;
    int unevenness = family->has_third_name || is_like_two_blocks ? 3 : NEAR;

    return has_like_work_between_names(family) ||
           unevenness * family->shortest_pause > family->longest_pause;
}

/* Names that have all come at once, after a long time without any, are members of a first
 * checkpoint. Those that come round at even pauses take turns, and are one series. */
static uint64_t series_key(const struct family *family, const struct shape *shape)
{
    bool is_one_burst = !family->has_worked && 3 * (family->end - family->begin) < family->begin;
    uint64_t key = (uintptr_t)family;

    for (int i = 0; i < shape->count; i++)
        if (is_one_burst || (!takes_turns(family) && (family->recurring & 1U << i)))
            key = ft_hash_pair(shape->numbers[i], key);
    return key;
}

FT_LIST(all_series, struct ft_series *);

/* How many files the job has made under names of each pattern. */
static struct ft_map count_names(const struct ft_timeline *timeline)
{
    struct ft_map counts = {0};

    FT_EACH (file, timeline->files)
        if ((*file)->origin) {
            uint64_t key = shape_of((*file)->origin->logged->path, 0).pattern;

            ft_map_set(&counts, key, ft_map_get(&counts, key) + 1);
        }
    return counts;
}

/* A random name tells nothing, so a file that is made under one goes by its next name. */
static const char *telling_name(const struct ft_act *act, const struct ft_map *counts)
{
    const char *path = act->logged->path;
    bool has_first_name = act->kind != FT_ACT_RENAME && act->file && act->file->second_path &&
                          ft_same(path, act->file->origin->logged->path);

    if (has_first_name && ft_map_get(counts, shape_of(path, 0).pattern) == 1)
        return act->file->second_path;
    return path;
}

static bool has_no_series(const struct ft_act *act)
{
    return act->is_cancelled || ft_act_subject(act)->recovers_itself;
}

static struct all_series sort_into_series(struct ft_timeline *timeline)
{
    struct ft_map counts = count_names(timeline);
    struct ft_map families = {0};
    struct ft_map by_key = {0};
    struct ft_map seen = {0};
    struct all_series all = {0};

    for (int is_sorting = 0; is_sorting <= 1; is_sorting++)
        FT_EACH (act, timeline->acts) {
            int rank = act->logged->event.rank;
            struct ft_series *series;
            struct family *family;
            struct shape shape;

            if (has_no_series(act))
                continue;
            shape = shape_of(telling_name(act, &counts), act->kind);
            family = entry(timeline, &families, ft_hash_pair(shape.pattern, rank), sizeof *family);
            if (!is_sorting) {
                learn(family, &seen, act, &shape);
                continue;
            }
            series = entry(timeline, &by_key, series_key(family, &shape), sizeof *series);
            series->pattern = shape.pattern;
            series->rank = rank;
            /* NOLINTBEGIN(bugprone-sizeof-expression): their items are pointers */
            if (!series->acts.count)
                FT_APPEND(all, series);
            FT_APPEND(series->acts, act);
            /* NOLINTEND(bugprone-sizeof-expression) */
        }
    ft_map_clear(&counts);
    ft_map_clear(&families);
    ft_map_clear(&by_key);
    ft_map_clear(&seen);
    return all;
}

static int64_t pause_before(const struct ft_series *series, size_t place)
{
    return series->acts.items[place]->begin - series->acts.items[place - 1]->end;
}

static int64_t longest_pause(const struct ft_series *series)
{
    const struct ft_act *first = series->acts.items[0];
    int64_t span = series->acts.items[series->acts.count - 1]->begin - first->begin;
    bool is_one_burst = 3 * span < first->begin;
    int64_t longest = 0;

    for (size_t i = 1; i < series->acts.count; i++) {
        is_one_burst &= !has_worked_between(series->acts.items[i - 1], series->acts.items[i]);
        if (pause_before(series, i) > longest)
            longest = pause_before(series, i);
    }
    return is_one_burst ? first->begin : longest;
}

/* Whether the act goes on with what the one before it left, rather than replacing it. */
static bool amends(const struct ft_series *series, size_t place)
{
    const struct ft_act *act = series->acts.items[place];
    const struct ft_act *before = series->acts.items[place - 1];
    bool repeats_pass = ft_act_has(act, FT_EVENT_REWOUND) && ft_act_has(before, FT_EVENT_REWROTE);

    return act->kind == FT_ACT_WRITE && act->file == before->file && !repeats_pass &&
           !ft_act_has(act, FT_EVENT_FRESH | FT_EVENT_REWROTE);
}

/* Records that are written one by one, as the work on them is done, may be any time apart. They are
 * of one generation until the next collective, if those come between generations at all. */
static bool amends_in_same_step(const struct ft_series *series, size_t place)
{
    struct ft_act *const *acts = series->acts.items;
    bool is_paced = acts[0]->collectives != acts[series->acts.count - 1]->collectives;

    return is_paced && amends(series, place) && !ft_act_has(acts[place], FT_EVENT_JOURNALLED) &&
           acts[place]->logged->event.collectives == acts[place - 1]->collectives;
}

/* Whether the series comes in clusters of one size, of which only the last may be smaller. A single
 * cluster shows no habit, and then each version of a database that was closed counts by itself. */
static bool has_even_clusters(const struct ft_series *series, int64_t near)
{
    size_t usual = 0;
    size_t size = 1;

    for (size_t i = 1; i < series->acts.count; i++) {
        if (pause_before(series, i) < near) {
            size += !amends(series, i);
            continue;
        }
        if (usual && size != usual)
            return false;
        usual = size;
        size = 1;
    }
    return usual ? size <= usual : !ft_act_has(series->acts.items[0], FT_EVENT_JOURNALLED);
}

static bool only_adds(const struct ft_act *act)
{
    return act->kind == FT_ACT_WRITE && !act->overwrites &&
           !ft_act_has(act,
                       FT_EVENT_FRESH | FT_EVENT_JOURNALLED | FT_EVENT_SHARED | FT_EVENT_REWOUND);
}

/* A log is added to long after it was begun, or is never closed. */
static bool is_of_logs(const struct ft_series *series, int64_t near)
{
    size_t count = series->acts.count;
    size_t unclosed = 0;

    for (size_t i = 0; i < count; i++) {
        const struct ft_act *act = series->acts.items[i];
        bool is_later = i ? pause_before(series, i) >= near
                          : act->file && !act->file->origin && act->file->first_write == act;

        if (only_adds(act) && is_later && !act->is_open)
            return true;
        unclosed += act->is_open;
    }
    return count > 1 && unclosed == count;
}

static int compare_times(const void *left, const void *right)
{
    return FT_ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

/* Of two in the middle, the shorter: a rank that is held up only ever lengthens a pause. */
static int64_t usual_pause(const struct ft_generation *last)
{
    int64_t pauses[9];
    size_t count = 0;

    if (!last->before)
        return last->begin;
    for (; last->before && count < FT_COUNT(pauses); last = last->before)
        pauses[count++] = last->begin - last->before->end;
    qsort(pauses, count, sizeof *pauses, compare_times);
    return pauses[(count - 1) / 2];
}

/* The shortest pause after which it has begun a file anew; or 0. */
static int64_t pause_before_new_file(const struct ft_series *series)
{
    int64_t shortest = INT64_MAX;

    for (size_t i = 1; i < series->acts.count; i++)
        if (ft_act_has(series->acts.items[i], FT_EVENT_FRESH))
            shortest = ft_shorter(shortest, pause_before(series, i));
    return shortest == INT64_MAX ? 0 : shortest;
}

/* The pauses that are within one of a series' generations. */
struct pauses {
    int64_t near;
    int64_t in_new_file; /* before it is opened again to be finished */
    bool is_clustered;
};

/* However long a rank is held up, it opens a new file as often as the one before. */
static bool finishes_new_file(const struct ft_generation *generation, size_t place,
                              struct pauses pauses)
{
    if (!ft_act_has(generation->acts[0], FT_EVENT_FRESH) || !amends(generation->series, place))
        return false;
    return pause_before(generation->series, place) < pauses.in_new_file ||
           (generation->before && generation->count < generation->before->count);
}

static bool goes_on_with_generation(const struct ft_generation *generation, size_t place,
                                    struct pauses pauses)
{
    const struct ft_series *series = generation->series;

    if (amends_in_same_step(series, place) || finishes_new_file(generation, place, pauses))
        return true;
    return pause_before(series, place) < pauses.near &&
           (pauses.is_clustered || amends(series, place));
}

static void divide(struct ft_timeline *timeline, struct ft_series *series,
                   struct ft_generations *all)
{
    int64_t near = longest_pause(series) / NEAR;
    struct pauses pauses = {near, ft_short_pause(pause_before_new_file(series)),
                            has_even_clusters(series, near)};
    bool is_log = is_of_logs(series, near);
    struct ft_generation *last = NULL;

    for (size_t i = 0; i < series->acts.count; i++) {
        struct ft_act *act = series->acts.items[i];

        if (is_log) {
            act->file->is_log = true;
            continue;
        }
        if (!last || !goes_on_with_generation(last, i, pauses)) {
            struct ft_generation *next = ft_timeline_allocate(timeline, sizeof *next);

            *next = (struct ft_generation){.series = series,
                                           .before = last,
                                           .number = series->length++,
                                           .acts = &series->acts.items[i],
                                           .begin = act->begin};
            if (last)
                last->after = next;
            last = next;
            /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
            FT_APPEND(*all, last);
        }
        last->count++;
        last->end = act->end > last->end ? act->end : last->end;
        act->generation = last;
    }
    series->period = last ? usual_pause(last) : 0;
    FT_APPEND(timeline->blocks, series->acts.items);
}

static int compare_generations(const void *left, const void *right)
{
    const struct ft_generation *a = *(struct ft_generation *const *)left;
    const struct ft_generation *b = *(struct ft_generation *const *)right;

    return FT_ORDER(a->acts[0], b->acts[0]);
}

struct ft_generations ft_series_find(struct ft_timeline *timeline)
{
    struct all_series all = sort_into_series(timeline);
    struct ft_generations generations = {0};

    FT_EACH (series, all)
        divide(timeline, *series, &generations);
    FT_CLEAR(all);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
    FT_SORT(generations, compare_generations);
    return generations;
}
