#include "tools/restart/needs.h"

#include "tools/restart/series.h"

enum { REMEMBERED_GENERATIONS = 12, REMEMBERED_APPENDS = 4 };

#define SETTLED (10 * FT_SECOND)

bool ft_needs_bytes_of(const struct ft_timeline *timeline, const struct ft_act *act, size_t spare)
{
    const struct ft_generation *generation = act->generation;
    const struct ft_generation *later = generation;
    int64_t age = timeline->progress - act->end;

    if (act->is_undone || (act->is_open && (generation || age < SETTLED)))
        return true;
    if (!generation || age > SETTLED + 3 * generation->series->period)
        return false;
    for (size_t i = 0; later && i < spare; i++)
        later = later->after;
    return !later || later->is_undone;
}

static bool is_recent(const struct ft_act *act)
{
    const struct ft_generation *generation = act->generation;
    const struct ft_act *later = act;

    if (generation)
        return act->is_undone ||
               generation->number + REMEMBERED_GENERATIONS >= generation->series->length;
    for (int i = 0; later && i < REMEMBERED_APPENDS; i++)
        later = later->next_write;
    return !act->is_cancelled && !later;
}

/* A series of one generation is always recent, so a deleted file is also forgotten once it has been
 * gone for much longer than it was there. */
static bool is_gone_for_good(const struct ft_timeline *timeline, const struct ft_job_file *file)
{
    const struct ft_act *deletion = file->deletion;
    const struct ft_generation *generation = deletion ? deletion->generation : NULL;
    int64_t lifetime;

    if (!deletion || deletion->is_undone)
        return false;
    lifetime = deletion->end - (file->origin ? file->origin->begin : 0);
    return !generation || !is_recent(deletion) ||
           (generation->series->length == 1 &&
            timeline->progress - deletion->end > SETTLED + 3 * lifetime);
}

static bool is_needed(const struct ft_timeline *timeline, const struct ft_act *act)
{
    const struct ft_job_file *file = ft_act_subject(act);

    if (act->is_cancelled || is_gone_for_good(timeline, file))
        return false;
    if (act->kind == FT_ACT_FOLDER)
        return is_recent(act);
    /* With only its last part, a file that was finished later would look like a log. */
    if (act->kind == FT_ACT_WRITE && act == file->origin && !is_recent(file->last_write))
        return true;
    return act->kind != FT_ACT_WRITE || !act->next_write || is_recent(act);
}

static void prune_protected(struct ft_file_log *log)
{
    struct ft_map last = {0};

    FT_EACH (logged, log->events) {
        uint64_t key = ft_hash_text(logged->path, logged->event.kind == FT_LOGGED_WRITTEN);
        struct ft_logged *earlier = (struct ft_logged *)ft_map_get(&last, key);

        if (logged->event.kind == FT_LOGGED_PROTECTED ||
            (logged->event.kind == FT_LOGGED_WRITTEN && !earlier)) {
            ft_map_set(&last, key, (uintptr_t)logged);
        } else if (logged->event.kind == FT_LOGGED_WRITTEN) {
            logged->event.kind = 0;
        } else if (logged->event.kind == FT_LOGGED_DROPPED && earlier) {
            earlier->event.kind = logged->event.kind = 0;
            ft_map_set(&last, key, 0);
        }
    }
    ft_map_clear(&last);
}

void ft_needs_prune(struct ft_file_log *log, const struct ft_timeline *timeline)
{
    struct ft_logged *progress = NULL;
    struct ft_map needed = {0};

    FT_EACH (act, timeline->acts)
        if (is_needed(timeline, act))
            ft_map_set(&needed, ft_act_id(act), true);
    FT_EACH (logged, log->events) {
        if (logged->event.id && !ft_map_get(&needed, logged->event.id))
            logged->event.kind = 0;
        if (logged->event.kind == FT_LOGGED_PROGRESS && progress)
            progress->event.kind = 0;
        if (logged->event.kind == FT_LOGGED_PROGRESS)
            progress = logged;
    }
    prune_protected(log);
    ft_map_clear(&needed);
}
