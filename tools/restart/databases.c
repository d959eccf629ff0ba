#include "tools/restart/databases.h"

#include "tools/restart/series.h"

struct database {
    bool is_in_use, replaces_another;
};

static const char *name_of(const struct ft_job_file *file)
{
    return file->last_path ? file->last_path : file->logged->path;
}

static struct database *named(const struct ft_map *databases, const struct ft_job_file *file,
                              const char *path)
{
    return (struct database *)ft_map_get(databases, ft_logged_key(file->logged, path));
}

/* The database that FILE is a journal of, or NULL. */
static struct database *served_by(const struct ft_map *databases, const struct ft_job_file *file)
{
    const char *name = name_of(file);
    const char *dash = strrchr(name, '-');
    char path[PATH_MAX];

    if (!dash || strpbrk(dash, "/.0123456789"))
        return NULL;
    snprintf(path, sizeof path, "%.*s", (int)(dash - name), name);
    return named(databases, file, path);
}

static bool is_open(const struct ft_job_file *file)
{
    const struct ft_act *last = file->last_write;

    return file->last_path && last && (last->is_open || ft_act_has(last, FT_EVENT_STAYS_OPEN));
}

/* Whether the job made it, and has never closed it. */
static bool is_being_made(const struct ft_job_file *file)
{
    for (const struct ft_act *act = file->first_write; act; act = act->next_write)
        if (!act->is_open && !ft_act_has(act, FT_EVENT_STAYS_OPEN))
            return false;
    return file->origin != NULL;
}

static int64_t time_to_write(const struct ft_job_file *file)
{
    return file->last_write->end - file->first_write->begin;
}

/* Whether both were written at one go, as checkpoints are, and not all through the work. */
static bool replaces(const struct ft_job_file *file, const struct ft_job_file *before)
{
    int64_t period;

    if (!is_being_made(file) || !file->first_write || !before || !before->first_write)
        return false;
    period = file->first_write->begin - before->first_write->begin;
    return 3 * time_to_write(before) < period && 3 * time_to_write(file) < period;
}

/* LATEST has the last database so far of each rank and pattern. */
static void learn_from(struct database *database, const struct ft_job_file *file,
                       struct ft_map *latest)
{
    uint64_t key = ft_series_key_of_name(name_of(file), file->logged->event.rank);

    database->is_in_use |= is_open(file);
    database->replaces_another =
        replaces(file, (const struct ft_job_file *)ft_map_get(latest, key));
    ft_map_set(latest, key, (uintptr_t)file);
}

void ft_databases_mark(struct ft_timeline *timeline)
{
    struct ft_map databases = {0}; /* by path */
    struct ft_map latest = {0};
    struct database *database;

    FT_EACH (logged, timeline->log->events)
        if (logged->event.kind == FT_LOGGED_WRITTEN && (logged->event.flags & FT_EVENT_DATABASE))
            ft_map_set(&databases, ft_logged_key(logged, logged->path),
                       (uintptr_t)ft_timeline_allocate(timeline, sizeof *database));
    FT_EACH (file, timeline->files)
        if ((database = named(&databases, *file, name_of(*file))))
            learn_from(database, *file, &latest);
        else if ((database = served_by(&databases, *file)))
            database->is_in_use |= is_open(*file);
    FT_EACH (file, timeline->files) {
        database = named(&databases, *file, name_of(*file));
        database = database ? database : served_by(&databases, *file);
        (*file)->recovers_itself = database && database->is_in_use && !database->replaces_another;
    }
    ft_map_clear(&databases);
    ft_map_clear(&latest);
}
