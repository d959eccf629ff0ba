#include "tools/restart/log_files.h"

enum { LOOK_WITHIN = 1 << 14 };

/* The first file of its name that is still open is either a log or the first checkpoint. A log is
 * opened early, or has whole files written after it. For a journalled one, its rescue decides. */
static bool is_open_log(const struct ft_timeline *timeline, const struct ft_generation *generation,
                        int64_t last_completed)
{
    const struct ft_act *act = ft_last_act(generation);
    int64_t age = timeline->progress - act->begin;

    if (!act->is_open || generation->series->length > 1 || ft_act_has(act, FT_EVENT_REWOUND))
        return false;
    if (ft_act_has(act, FT_EVENT_JOURNALLED))
        return true;
    if (generation->count == 1 && !act->overwrites &&
        !ft_act_has(act, FT_EVENT_FRESH | FT_EVENT_SHARED) && !act->file->origin)
        return true;
    return last_completed - act->begin > ft_short_pause(act->begin) ||
           (age > 3 * act->begin && age > FT_SECOND);
}

/* A trajectory that only has its header brought up to date stays open after it has gone back once.
 */
static bool has_only_header_rewritten(const struct ft_generation *generation,
                                      int64_t last_completed)
{
    const struct ft_act *act = ft_last_act(generation);

    return act->is_open && ft_act_has(act, FT_EVENT_REWOUND) &&
           act->file->first_write->next_write == act &&
           act->file->first_write->generation->number == 0 &&
           last_completed - act->begin > 3 * generation->series->period;
}

/* Whether the series of this GENERATION was written again that many TIMES before END. */
static bool comes_round(const struct ft_generation *generation, int times, int64_t end)
{
    while (generation && times-- > 0)
        generation = generation->after;
    return generation && generation->end < end && ft_generation_writes(generation);
}

/* A log that has been closed is the one file of its name, and some other came round while it was
 * open. A status file does that once within a checkpoint, but that does not last for most of the
 * run. FIRST is its place among ALL. */
static bool is_closed_log(struct ft_generations all, size_t first)
{
    const struct ft_generation *generation = all.items[first];
    const struct ft_act *act = ft_last_act(generation);
    size_t end = ft_min(all.count, first + LOOK_WITHIN);

    if (act->is_open || generation->count > 1 || generation->series->length > 1 ||
        ft_act_has(act, FT_EVENT_JOURNALLED | FT_EVENT_SHARED))
        return false;
    for (size_t i = first + 1; i < end && all.items[i]->begin < act->end; i++)
        if (comes_round(all.items[i], act->end > 2 * act->begin ? 1 : 2, act->end))
            return true;
    return false;
}

static void mark(const struct ft_timeline *timeline, struct ft_generations all)
{
    struct ft_map completed = {0}; /* by pattern */
    int64_t last_completed = 0;

    FT_EACH (each, all)
        if (ft_generation_writes(*each) && !ft_last_act(*each)->is_open) {
            last_completed = (*each)->begin;
            ft_map_set(&completed, (*each)->series->pattern, true);
        }
    FT_EACH (each, all) {
        bool has_completed_like = ft_map_get(&completed, (*each)->series->pattern);

        if (ft_generation_writes(*each) &&
            ((!has_completed_like && is_open_log(timeline, *each, last_completed)) ||
             has_only_header_rewritten(*each, last_completed) ||
             is_closed_log(all, each - all.items)))
            ft_last_act(*each)->file->is_log = true;
    }
    ft_map_clear(&completed);
}

static void take_out(struct ft_generation *generation)
{
    for (size_t i = 0; i < generation->count; i++)
        generation->acts[i]->generation = NULL;
    if (generation->before)
        generation->before->after = generation->after;
    if (generation->after)
        generation->after->before = generation->before;
}

void ft_log_files_leave_out(const struct ft_timeline *timeline, struct ft_generations *all)
{
    size_t count = 0;

    mark(timeline, *all);
    FT_EACH (each, *all) {
        if (ft_generation_writes(*each) && ft_last_act(*each)->file->is_log)
            take_out(*each);
        else
            all->items[count++] = *each;
    }
    all->count = count;
}
