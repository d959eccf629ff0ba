#include "tools/restart/moment.h"

#include "tools/restart/databases.h"
#include "tools/restart/log_files.h"
#include "tools/restart/scratch.h"
#include "tools/restart/sets.h"

/* A set that a series has left this many generations behind was the program's whole intent. */
enum { OUTLIVED = 3, REMEMBERED = 4 };

#define LONG_ENOUGH (10 * FT_SECOND)

struct judging {
    struct ft_timeline *timeline;
    struct ft_generations all;
    bool has_routine;              /* some series has finished two generations */
    struct ft_map last_superseded; /* by rank: the last generation written that has a successor */
};

static uint64_t old_size(const struct ft_act *act)
{
    return act->logged->event.bytes;
}

/* The last collective that any member of the set had begun. */
static uint64_t last_collective(struct ft_generation *set)
{
    uint64_t collectives = 0;

    FT_EACH_MEMBER (member, set)
        collectives = ft_max(collectives, ft_last_act(member)->collectives);
    return collectives;
}

/* Whether every rank has entered a collective that comes after the set. */
static bool have_met_since(const struct ft_timeline *timeline, struct ft_generation *set)
{
    return timeline->fewest_collectives > last_collective(set);
}

/* The same, where they make any. */
static bool have_all_passed(const struct ft_timeline *timeline, struct ft_generation *set)
{
    return have_met_since(timeline, set) || timeline->most_collectives <= last_collective(set);
}

static int64_t longest_period(struct ft_generation *set)
{
    int64_t period = 0;

    FT_EACH_MEMBER (member, set)
        period = member->series->period > period ? member->series->period : period;
    return period;
}

/* Whether some member's next generation began after END. That of a scratch file tells nothing. */
static bool has_come_round(struct ft_generation *set, int64_t end)
{
    FT_EACH_MEMBER (member, set)
        if (ft_generation_writes(member) && !ft_last_act(member)->file->deletion && member->after &&
            member->after->begin > end)
            return true;
    return false;
}

/* Ranks that have not met since may be any way apart, so then only the period is a measure. */
static bool has_gone_on_from(const struct ft_timeline *timeline, struct ft_generation *set)
{
    bool have_met = have_met_since(timeline, set);
    int64_t begin = INT64_MAX;
    int64_t end = 0;
    int64_t since;

    FT_EACH_MEMBER (member, set) {
        begin = member->begin < begin ? member->begin : begin;
        end = member->end > end ? member->end : end;
    }
    since = timeline->progress - end;
    if (have_met && has_come_round(set, end))
        return true;
    if (!have_all_passed(timeline, set) || since <= 2 * (end - begin))
        return false;
    return since > ft_short_pause(longest_period(set)) ||
           (have_met && since > LONG_ENOUGH + 10 * (end - begin));
}

/* A file that is written anew is a checkpoint, and one flush in the middle does not finish it. */
static bool is_torn(const struct ft_timeline *timeline, const struct ft_generation *generation)
{
    const struct ft_act *last = ft_last_act(generation);

    for (size_t i = 0; i < generation->count; i++)
        if (generation->acts[i]->is_open || ft_act_has(generation->acts[i], FT_EVENT_CUT_SHORT))
            return true;
    return ft_act_has(last, FT_EVENT_JOURNALLED) && ft_act_has(last, FT_EVENT_STAYS_OPEN) &&
           ft_act_has(last, FT_EVENT_FRESH) && old_size(last) && !last->next_write &&
           !timeline->has_whole_flushes;
}

/* As when an error handler has closed it, or the program has yet to open it again. */
static bool is_less_than_before(const struct ft_generation *generation)
{
    const struct ft_generation *earlier = generation->before;
    uint64_t bytes = ft_last_act(generation)->bytes;
    bool is_smaller = ft_generation_writes(generation);
    bool has_fewer = true;

    for (int i = 0; earlier && i < REMEMBERED; i++, earlier = earlier->before) {
        is_smaller &= bytes < ft_last_act(earlier)->bytes - ft_last_act(earlier)->bytes / 50;
        has_fewer &= generation->count < earlier->count;
    }
    return generation->before && (is_smaller || has_fewer);
}

/* Whether the program has always opened it the same number of times, and has yet to do so now. */
static bool lacks_usual_opening(const struct ft_generation *generation)
{
    const struct ft_generation *before = generation->before;
    const struct ft_generation *earlier = before ? before->before : NULL;

    if (!earlier || generation->after || !ft_generation_writes(generation))
        return false;
    for (int i = 1; earlier && i < REMEMBERED; i++, earlier = earlier->before)
        if (earlier->count != before->count)
            return false;
    return generation->count < before->count;
}

static bool has_series(const struct ft_generation *set, const struct ft_generation *generation)
{
    for (int i = 0; generation && i <= REMEMBERED; i++, generation = generation->before)
        if (generation->leader == set->leader)
            return true;
    return false;
}

/* Whether SET has a later generation of the same series. */
static bool has_later(const struct ft_generation *set, const struct ft_generation *generation)
{
    for (int i = 0; generation->after && i < REMEMBERED; i++) {
        generation = generation->after;
        if (generation->leader == set->leader)
            return true;
    }
    return false;
}

/* The generation that follows the one which wrote the file that this deletes or renames. */
static const struct ft_generation *successor_of(const struct ft_generation *generation)
{
    const struct ft_act *act = generation->acts[0];
    const struct ft_job_file *file = act->kind == FT_ACT_DELETE ? act->replaced : act->file;
    const struct ft_generation *written = file->last_write ? file->last_write->generation : NULL;

    return written && !ft_generation_writes(generation) ? written->after : NULL;
}

/* Whether it only clears away a file that a later checkpoint has taken the place of. */
static bool is_purge(const struct ft_generation *generation)
{
    const struct ft_generation *successor = successor_of(generation);

    return successor && successor->begin < generation->begin;
}

/* Whether no earlier set had anything like it. */
static bool is_new(const struct ft_generation *generation)
{
    const struct ft_generation *successor = successor_of(generation);
    bool makes_way = successor && successor->leader == generation->leader;

    return !generation->before && !makes_way && !is_purge(generation);
}

enum lack { LACKS_NOTHING, LACKS_OCCASIONAL, LACKS_REGULAR };

/* What SET lacks of EARLIER, the set of MEMBER's generation before. A purge of old files may come
 * late or never. */
static enum lack lack_against(const struct ft_generation *set, const struct ft_generation *member)
{
    const struct ft_generation *earlier = member->before;
    enum lack lack = LACKS_NOTHING;

    FT_EACH_MEMBER (then, earlier) {

        bool is_like = then->series->pattern == member->series->pattern &&
                       then->series->rank != member->series->rank;
        bool is_regular = earlier->before && has_series(earlier->before, then->before);

        if (is_purge(then) || has_later(set, then))
            continue;
        if (is_regular && earlier->before->before)
            is_regular = has_series(earlier->before->before, then->before);
        /* One that has come since, early or late, is no longer awaited. */
        if (then->after && !is_like && !ft_last_act(then->after)->is_open)
            continue;
        if (is_like || is_regular)
            return LACKS_REGULAR;
        lack = LACKS_OCCASIONAL;
    }
    return lack;
}

static enum lack lack_of(struct ft_generation *set)
{
    const struct ft_generation *compared = NULL;
    enum lack lack = LACKS_NOTHING;
    bool has_write = false;

    FT_EACH_MEMBER (member, set) {
        has_write |= ft_generation_writes(member);
        if (is_less_than_before(member) || ft_act_has(ft_last_act(member), FT_EVENT_HOLLOW))
            lack = ft_max(lack, LACKS_OCCASIONAL);
        if (lacks_usual_opening(member))
            lack = LACKS_REGULAR;
        if (member->before && member->before->leader != compared) {
            compared = member->before->leader;
            lack = ft_max(lack, lack_against(set, member));
        }
    }
    return has_write ? lack : ft_max(lack, LACKS_OCCASIONAL);
}

/* What is known of a whole set, from its members. */
struct traits {
    bool is_torn, is_first, is_outlived, replaces, has_write, has_plain_file, has_next;
};

/* A file of every step says nothing about the checkpoint that it happens to be written with. */
static struct traits traits_of(const struct ft_timeline *timeline, struct ft_generation *set)
{
    struct traits traits = {.is_outlived = true, .has_next = true};

    FT_EACH_MEMBER (member, set) {
        const struct ft_act *first = member->acts[0];
        bool is_superseded = member->after && !ft_last_act(member->after)->is_open;

        traits.is_torn |= is_torn(timeline, member) && !is_superseded;
        traits.is_first |= is_new(member);
        traits.is_outlived &= member->number + OUTLIVED < member->series->length;
        traits.has_next &= member->after || !ft_generation_writes(member);
        traits.has_plain_file |=
            ft_generation_writes(member) && !ft_act_has(first, FT_EVENT_JOURNALLED);
        traits.has_write |= ft_generation_writes(member);
        traits.replaces |= old_size(first) || ft_act_has(first, FT_EVENT_MOVES_OLD);
    }
    traits.has_next &= traits.has_write || set->after;
    return traits;
}

/* Whether each of the set's ranks has since written a file twice, after a pause. */
static bool have_turned_to_other_files(const struct judging *judging, struct ft_generation *set)
{
    FT_EACH_MEMBER (member, set) {
        const struct ft_generation *later =
            (const void *)ft_map_get(&judging->last_superseded, member->series->rank + 1);

        if (!later || later->leader == set->leader ||
            later->begin - member->end <= ft_short_pause(member->series->period))
            return false;
    }
    return true;
}

/* No earlier set shows what a first one should hold. */
static bool is_unfinished_first(struct judging *judging, struct ft_generation *set,
                                struct traits traits)
{
    bool has_fallback = traits.replaces || judging->has_routine;
    bool is_whole = traits.has_next || has_gone_on_from(judging->timeline, set) ||
                    have_turned_to_other_files(judging, set);

    if (!traits.is_torn && !traits.has_plain_file && lack_of(set) == LACKS_NOTHING)
        return !is_whole && traits.replaces && !have_all_passed(judging->timeline, set);
    if ((traits.is_torn || !is_whole) && !has_fallback)
        judging->timeline->doubted = set->acts[0];
    return traits.is_torn || (!is_whole && has_fallback);
}

static bool is_unfinished(struct judging *judging, struct ft_generation *set)
{
    struct traits traits = traits_of(judging->timeline, set);
    bool is_left_behind =
        traits.has_next && !traits.is_torn && have_met_since(judging->timeline, set);
    enum lack lack;

    if (traits.is_outlived || is_left_behind)
        return false;
    lack = lack_of(set);
    if (lack == LACKS_REGULAR)
        return true;
    if (traits.is_first)
        return is_unfinished_first(judging, set, traits);
    return traits.is_torn || (lack == LACKS_OCCASIONAL && !traits.has_next &&
                              !has_gone_on_from(judging->timeline, set));
}

static void undo(struct ft_generation *set)
{
    FT_EACH_MEMBER (member, set) {
        member->is_undone = true;
        for (size_t i = 0; i < member->count; i++)
            member->acts[i]->is_undone = true;
    }
}

/* Whether ACT builds on an undone one. It then adds what it touches to TOUCHED. */
static bool builds_on_undone(const struct ft_act *act, struct ft_map *touched)
{
    const struct ft_logged *logged = act->logged;
    const uint64_t keys[] = {(uintptr_t)act->file, (uintptr_t)act->replaced,
                             ft_logged_key(logged, logged->path),
                             *logged->from ? ft_logged_key(logged, logged->from) : 0};
    const struct ft_generation *before = act->generation->before;
    bool builds = act->is_undone || (before && before->is_undone);

    for (size_t i = 0; i < FT_COUNT(keys); i++)
        builds |= keys[i] && ft_map_get(touched, keys[i]);
    for (size_t i = 0; builds && i < FT_COUNT(keys); i++)
        ft_map_set(touched, keys[i], true);
    return builds;
}

static void undo_what_follows(struct ft_timeline *timeline)
{
    for (bool has_grown = true; has_grown;) {
        struct ft_map touched = {0};

        has_grown = false;
        FT_EACH (act, timeline->acts)
            if (act->generation && builds_on_undone(act, &touched) && !act->is_undone) {
                undo(act->generation);
                has_grown = true;
            }
        ft_map_clear(&touched);
    }
}

void ft_moment_find(struct ft_timeline *timeline)
{
    struct judging judging = {.timeline = timeline};

    ft_scratch_cancel(timeline);
    ft_databases_mark(timeline);
    judging.all = ft_series_find(timeline);
    ft_log_files_leave_out(timeline, &judging.all);
    ft_sets_find(judging.all);
    FT_EACH (each, judging.all) {
        judging.has_routine |= (*each)->before && !ft_last_act(*each)->is_open;
        if (ft_generation_writes(*each) && (*each)->after)
            ft_map_set(&judging.last_superseded, (*each)->series->rank + 1, (uintptr_t)*each);
    }
    FT_EACH (each, judging.all)
        if ((*each)->leader == *each && is_unfinished(&judging, *each))
            undo(*each);
    undo_what_follows(timeline);
    ft_timeline_replay(timeline);
    FT_CLEAR(judging.all);
    ft_map_clear(&judging.last_superseded);
}
