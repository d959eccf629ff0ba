#include "tools/restart/timeline.h"

#include "common/path.h"
#include "tools/restart/contents.h"

void *ft_timeline_allocate(struct ft_timeline *timeline, size_t size)
{
    void *block = memset(ft_list_grow(NULL, 0, size + 1), 0, size + 1);

    FT_APPEND(timeline->blocks, block);
    return block;
}

static void begin_act(struct ft_timeline *timeline, const struct ft_logged *logged,
                      enum ft_act_kind kind)
{
    const struct ft_file_event *event = &logged->event;
    bool is_open = event->kind == FT_LOGGED_BEGIN || (event->flags & FT_EVENT_UNDER_WAY);

    FT_APPEND(timeline->acts,
              (struct ft_act){.kind = kind,
                              .logged = logged,
                              .flags = event->flags,
                              .begin = event->time,
                              .end = event->time,
                              .collectives = event->collectives,
                              .is_open = is_open,
                              .overwrites = event->kind == FT_LOGGED_FLUSH && !is_open,
                              .bytes = event->bytes,
                              .modified = event->modified});
}

static void continue_act(struct ft_act *act, const struct ft_file_event *event)
{
    act->overwrites |= event->kind == FT_LOGGED_OVERWRITE;
    act->is_cancelled |= event->kind == FT_LOGGED_CANCEL;
    if (event->kind == FT_LOGGED_CLOSE) {
        act->flags &= ~FT_EVENT_STAYS_OPEN;
        act->bytes = event->bytes;
        act->modified = event->modified;
    }
    if (event->kind != FT_LOGGED_END)
        return;
    act->flags |= event->flags;
    act->is_open = false;
    act->overwrites |= ft_act_has(act, FT_EVENT_JOURNALLED);
    act->end = event->time;
    act->collectives = event->collectives;
    act->bytes = event->bytes;
    act->modified = event->modified;
}

static void gather_acts(struct ft_timeline *timeline)
{
    struct ft_map places = {0};

    FT_EACH (logged, timeline->log->events) {
        const struct ft_file_event *event = &logged->event;
        size_t place = event->id ? ft_map_get(&places, event->id) : 0;

        if (place && timeline->acts.items)
            continue_act(&timeline->acts.items[place - 1], event);
        if (place || logged->path[0] != '/')
            continue;
        if (event->kind == FT_LOGGED_BEGIN || event->kind == FT_LOGGED_FLUSH)
            begin_act(timeline, logged, FT_ACT_WRITE);
        else if (event->kind == FT_LOGGED_RENAME && logged->from[0] == '/')
            begin_act(timeline, logged, FT_ACT_RENAME);
        else if (event->kind == FT_LOGGED_DELETE)
            begin_act(timeline, logged, FT_ACT_DELETE);
        else if (event->kind == FT_LOGGED_FOLDER)
            begin_act(timeline, logged, FT_ACT_FOLDER);
        else
            continue;
        ft_map_set(&places, event->id, timeline->acts.count);
    }
    ft_map_clear(&places);
}

/* The job as a whole has got only as far as its slowest host. One that has done nothing to any file
 * does not log its progress. */
static void gather_progress(struct ft_timeline *timeline)
{
    size_t hosts = timeline->log->hosts.count;
    struct ft_file_event *last = ft_timeline_allocate(timeline, hosts * sizeof *last);
    bool is_first = true;

    FT_EACH (logged, timeline->log->events) {
        const struct ft_file_event *event = &logged->event;

        timeline->has_gap |= event->kind == FT_LOGGED_GAP;
        if (event->kind == FT_LOGGED_PROGRESS) {
            last[logged->host] = *event;
            timeline->origin = event->modified - event->time;
            timeline->has_whole_flushes = event->flags & FT_EVENT_STAYS_OPEN;
        }
    }
    for (const struct ft_file_event *event = last; event < last + hosts; event++) {
        if (!event->kind)
            continue;
        if (is_first || event->time < timeline->progress)
            timeline->progress = event->time;
        if (is_first || event->collectives < timeline->fewest_collectives)
            timeline->fewest_collectives = event->collectives;
        timeline->most_collectives = ft_max(timeline->most_collectives, event->bytes);
        is_first = false;
    }
}

static struct ft_contents_index begin_index(const struct ft_timeline *timeline)
{
    struct ft_contents_index index = {0};

    FT_EACH (act, timeline->acts)
        if (act->kind == FT_ACT_RENAME && ft_act_has(act, FT_EVENT_OF_FOLDER))
            ft_contents_watch(&index, act->logged->from);
    return index;
}

struct tracing {
    struct ft_timeline *timeline;
    struct ft_map by_path;
    struct ft_map vacated; /* the paths that have lost a file */
    struct ft_contents_index contents;
    FT_LIST(, const struct ft_act *) folder_moves;
};

/* PATH as it is once FROM has become TO. */
static const char *moved(struct ft_timeline *timeline, const char *path, const char *from,
                         const char *to)
{
    const char *below = path ? ft_path_below(path, from) : NULL;
    char *result;

    if (!below)
        return path;
    result = ft_timeline_allocate(timeline, strlen(to) + strlen(below) + 2);
    stpcpy(stpcpy(stpcpy(result, to), "/"), below);
    return result;
}

static struct ft_job_file *file_at(const struct tracing *tracing, const struct ft_logged *logged,
                                   const char *path)
{
    return (struct ft_job_file *)ft_map_get(&tracing->by_path, ft_logged_key(logged, path));
}

static void put(struct tracing *tracing, struct ft_job_file *file, const char *path)
{
    if (file->last_path && file_at(tracing, file->logged, file->last_path) == file) {
        ft_map_set(&tracing->by_path, ft_logged_key(file->logged, file->last_path), 0);
        ft_map_set(&tracing->vacated, ft_logged_key(file->logged, file->last_path), true);
    }
    if (path && !file->second_path && file->origin && !ft_same(path, file->origin->logged->path))
        file->second_path = path;
    file->last_path = path;
    ft_contents_add(&tracing->contents, file, path);
    if (path)
        ft_map_set(&tracing->by_path, ft_logged_key(file->logged, path), (uintptr_t)file);
}

/* With no ORIGIN, it was there before the job, perhaps in a folder that has been renamed since. */
static struct ft_job_file *add_file(struct tracing *tracing, const struct ft_logged *logged,
                                    const char *path, struct ft_act *origin)
{
    struct ft_job_file *file = ft_timeline_allocate(tracing->timeline, sizeof *file);

    *file = (struct ft_job_file){
        .logged = logged, .origin = origin, .first_path = origin ? NULL : path};
    for (size_t i = tracing->folder_moves.count; !origin && i-- > 0;) {
        const struct ft_logged *move = tracing->folder_moves.items[i]->logged;

        file->first_path = moved(tracing->timeline, file->first_path, move->path, move->from);
    }
    put(tracing, file, path);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
    FT_APPEND(tracing->timeline->files, file);
    return file;
}

/* What has the act's path. The log may be wrong about it, since a process that is not followed can
 * make and delete files. Ranks that open one file together each take it for a new one, or
 * see the old one that the first of them is just deleting. */
static struct ft_job_file *holder(struct tracing *tracing, const struct ft_act *act)
{
    struct ft_job_file *file = file_at(tracing, act->logged, act->logged->path);
    bool is_being_made = file && file->last_write && file->last_write->end >= act->begin;

    if (!file && ft_act_has(act, FT_EVENT_SHARED) &&
        ft_map_get(&tracing->vacated, ft_logged_key(act->logged, act->logged->path)))
        return NULL;
    if (ft_act_has(act, FT_EVENT_EXISTED))
        return file ? file : add_file(tracing, act->logged, act->logged->path, NULL);
    if (file && !is_being_made && !(file->last_write && file->last_write->is_open)) {
        put(tracing, file, NULL);
        return NULL;
    }
    return file;
}

static void trace_write(struct tracing *tracing, struct ft_act *act)
{
    struct ft_job_file *file = holder(tracing, act);

    act->file = file = file ? file : add_file(tracing, act->logged, act->logged->path, act);
    *(file->last_write ? &file->last_write->next_write : &file->first_write) = act;
    file->last_write = act;
}

/* Another host's fast path has folders of its own, whatever they are called. */
static bool is_reached_by(const struct ft_job_file *file, const struct ft_act *act)
{
    return !ft_act_has(act, FT_EVENT_ON_FAST_PATH) || file->logged->host == act->logged->host;
}

static void move_folder(struct tracing *tracing, const struct ft_act *act)
{
    const struct ft_logged *logged = act->logged;
    struct ft_contents contents = ft_contents_take(&tracing->contents, logged->from);

    FT_EACH (file, contents) {
        const char *path = (*file)->last_path;

        if (!path || !ft_path_below(path, logged->from))
            continue;
        if (is_reached_by(*file, act))
            put(tracing, *file, moved(tracing->timeline, path, logged->from, logged->path));
        else
            ft_contents_put_back(&tracing->contents, *file, logged->from);
    }
    FT_CLEAR(contents);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
    FT_APPEND(tracing->folder_moves, act);
}

/* The old name may be on the other side of the fast path's edge. */
static struct ft_job_file *source_of(struct tracing *tracing, struct ft_act *act)
{
    struct ft_logged across = *act->logged;
    struct ft_job_file *file = file_at(tracing, &across, across.from);

    across.event.flags ^= FT_EVENT_ON_FAST_PATH;
    file = file ? file : file_at(tracing, &across, across.from);
    if (file)
        return file;
    return add_file(tracing, act->logged, across.from,
                    ft_act_has(act, FT_EVENT_MOVES_OLD) ? NULL : act);
}

static void trace_rename(struct tracing *tracing, struct ft_act *act)
{
    bool swaps = ft_act_has(act, FT_EVENT_SWAPPED);

    act->file = source_of(tracing, act);
    act->file->is_folder = ft_act_has(act, FT_EVENT_OF_FOLDER);
    act->replaced = holder(tracing, act);
    put(tracing, act->file, NULL);
    if (act->replaced) {
        put(tracing, act->replaced, swaps ? act->logged->from : NULL);
        act->replaced->deletion = swaps ? NULL : act;
    }
    act->file->logged = act->logged;
    put(tracing, act->file, act->logged->path);
    if (act->file->is_folder)
        move_folder(tracing, act);
}

static void trace(struct tracing *tracing, struct ft_act *act)
{
    if (act->kind == FT_ACT_WRITE) {
        trace_write(tracing, act);
    } else if (act->kind == FT_ACT_RENAME) {
        trace_rename(tracing, act);
    } else if (act->kind == FT_ACT_DELETE) {
        act->replaced = holder(tracing, act);
        act->replaced->deletion = act;
        put(tracing, act->replaced, NULL);
    } else {
        holder(tracing, act);
        act->file = add_file(tracing, act->logged, act->logged->path, act);
        act->file->is_folder = true;
    }
}

/* A file that lost its name while it was being written was never a result, nor was a deletion of it
 * part of a checkpoint. */
static void cancel_scratch(struct ft_job_file *file)
{
    bool is_scratch = file->deletion && file->origin && file->origin == file->last_write &&
                      (file->last_write->is_open || file->last_write->end > file->deletion->begin);

    if (!is_scratch)
        return;
    file->last_write->is_cancelled = true;
    file->deletion->is_cancelled = file->deletion->kind == FT_ACT_DELETE;
}

struct ft_timeline ft_timeline_of(const struct ft_file_log *log)
{
    struct ft_timeline timeline = {.log = log};
    struct tracing tracing = {.timeline = &timeline};

    gather_acts(&timeline);
    gather_progress(&timeline);
    tracing.contents = begin_index(&timeline);
    FT_EACH (act, timeline.acts) {
        act->flags |= act->kind == FT_ACT_DELETE ? FT_EVENT_EXISTED : 0;
        if (!act->is_cancelled)
            trace(&tracing, act);
    }
    FT_EACH (logged, log->events)
        if (logged->event.kind == FT_LOGGED_WRITTEN && logged->path[0] == '/' &&
            !file_at(&tracing, logged, logged->path))
            add_file(&tracing, logged, logged->path, NULL)->is_log = true;
    FT_EACH (file, timeline.files)
        cancel_scratch(*file);
    ft_map_clear(&tracing.by_path);
    ft_map_clear(&tracing.vacated);
    ft_contents_free(&tracing.contents);
    FT_CLEAR(tracing.folder_moves);
    return timeline;
}

static void place(struct ft_contents_index *index, struct ft_job_file *file, const char *path)
{
    file->path = path;
    ft_contents_add(index, file, path);
}

static void replay_folder_move(struct ft_timeline *timeline, struct ft_contents_index *index,
                               const struct ft_act *act)
{
    const struct ft_logged *logged = act->logged;
    struct ft_contents contents = ft_contents_take(index, logged->from);

    FT_EACH (file, contents) {
        const char *path = (*file)->path;

        if (!path || !ft_path_below(path, logged->from))
            continue;
        if (is_reached_by(*file, act))
            place(index, *file, moved(timeline, path, logged->from, logged->path));
        else
            ft_contents_put_back(index, *file, logged->from);
    }
    FT_CLEAR(contents);
}

static void replay(struct ft_timeline *timeline, struct ft_contents_index *index,
                   const struct ft_act *act)
{
    const struct ft_logged *logged = act->logged;

    if (act->replaced)
        place(index, act->replaced, ft_act_has(act, FT_EVENT_SWAPPED) ? logged->from : NULL);
    if (act->file && (act->kind != FT_ACT_WRITE || act->file->origin == act))
        place(index, act->file, logged->path);
    if (act->kind == FT_ACT_RENAME && ft_act_has(act, FT_EVENT_OF_FOLDER))
        replay_folder_move(timeline, index, act);
}

void ft_timeline_replay(struct ft_timeline *timeline)
{
    struct ft_contents_index index = begin_index(timeline);

    FT_EACH (file, timeline->files)
        place(&index, *file, (*file)->first_path);
    FT_EACH (act, timeline->acts)
        if (!act->is_cancelled && !act->is_undone)
            replay(timeline, &index, act);
    ft_contents_free(&index);
}

const struct ft_act *ft_file_version(const struct ft_job_file *file)
{
    const struct ft_act *version = NULL;

    for (const struct ft_act *act = file->first_write; act && !act->is_undone;
         act = act->next_write)
        version = act;
    return version;
}

const struct ft_act *ft_file_first_undone(const struct ft_job_file *file)
{
    const struct ft_act *version = ft_file_version(file);

    return version ? version->next_write : file->first_write;
}

void ft_timeline_free(struct ft_timeline *timeline)
{
    FT_EACH (block, timeline->blocks)
        free(*block);
    FT_CLEAR(timeline->blocks);
    FT_CLEAR(timeline->files);
    FT_CLEAR(timeline->acts);
}
