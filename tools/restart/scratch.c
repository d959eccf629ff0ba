#include "tools/restart/scratch.h"

#include "tools/restart/series.h"

enum { MUCH_LONGER = 3 };

#define NEVER INT64_MAX

/* A time in which a rank has files of one pattern, with only short breaks. */
struct stay {
    int64_t begin, end;
    bool is_one_quick_use; /* of one file, which lay there little longer than it took to write */
    int64_t last_life;     /* how long its last file was there */
    int64_t longest_prior; /* of the stays before it */
};

static int64_t length_of(const struct stay *stay)
{
    return stay->end - stay->begin;
}

static bool is_long_over(const struct stay *stay, int64_t time)
{
    return stay->end != NEVER && time - stay->end > MUCH_LONGER * length_of(stay);
}

static bool was_deleted_at_once(const struct ft_job_file *file)
{
    int64_t writing = file->last_write->end - file->origin->begin;

    return file->deletion &&
           file->deletion->begin - file->last_write->end < MUCH_LONGER * writing + FT_MILLISECOND;
}

/* LATEST has the last stay of each rank and pattern. */
static struct stay *join_stay(struct ft_timeline *timeline, struct ft_map *latest,
                              const struct ft_job_file *file)
{
    const struct ft_act *origin = file->origin;
    uint64_t key = ft_series_key_of_name(origin->logged->path, origin->logged->event.rank);
    struct stay *stay = (struct stay *)ft_map_get(latest, key);

    if (!stay || is_long_over(stay, origin->begin)) {
        struct stay *before = stay;

        stay = ft_timeline_allocate(timeline, sizeof *stay);
        stay->begin = origin->begin;
        if (before)
            stay->longest_prior = (int64_t)ft_max(before->longest_prior, length_of(before));
        ft_map_set(latest, key, (uintptr_t)stay);
    }
    stay->end = (int64_t)ft_max(stay->end, file->deletion ? file->deletion->begin : NEVER);
    stay->last_life = stay->end - origin->begin;
    stay->is_one_quick_use = stay->begin == origin->begin && was_deleted_at_once(file);
    return stay;
}

/* A rank may stall after it has deleted its checkpoint. But that has lain idle for a step, and the
 * rank then begins no other act. LAST_ACT is when its last one began. */
static bool is_of_scratch(const struct stay *stay, int64_t last_act, int64_t progress)
{
    bool is_like_prior = length_of(stay) <= MUCH_LONGER * stay->longest_prior;

    return is_like_prior || is_long_over(stay, stay->is_one_quick_use ? progress : last_act);
}

static bool is_made_by_writing(const struct ft_job_file *file)
{
    return file->origin && file->origin->kind == FT_ACT_WRITE && !file->origin->is_cancelled;
}

/* One that was renamed has had a part in something else. */
static void cancel(struct ft_job_file *file)
{
    if (file->deletion->kind != FT_ACT_DELETE ||
        !ft_same(file->deletion->logged->path, file->origin->logged->path))
        return;
    for (struct ft_act *act = file->first_write; act; act = act->next_write)
        act->is_cancelled = true;
    file->deletion->is_cancelled = true;
}

void ft_scratch_cancel(struct ft_timeline *timeline)
{
    struct ft_map latest = {0};
    struct ft_map stays = {0};     /* by file */
    struct ft_map last_acts = {0}; /* when each rank's began */

    FT_EACH (act, timeline->acts)
        ft_map_set(&last_acts, act->logged->event.rank + 1, act->begin);
    FT_EACH (file, timeline->files)
        if (is_made_by_writing(*file))
            ft_map_set(&stays, (uintptr_t)*file, (uintptr_t)join_stay(timeline, &latest, *file));
    FT_EACH (each, timeline->files) {
        struct ft_job_file *file = *each;
        const struct stay *stay = (const struct stay *)ft_map_get(&stays, (uintptr_t)file);
        int64_t last_act;

        if (!stay || stay->end == NEVER)
            continue;
        last_act = (int64_t)ft_map_get(&last_acts, file->origin->logged->event.rank + 1);
        file->may_be_scratch = timeline->progress - stay->end > stay->last_life;
        if (is_of_scratch(stay, last_act, timeline->progress))
            cancel(file);
    }
    ft_map_clear(&latest);
    ft_map_clear(&stays);
    ft_map_clear(&last_acts);
}
