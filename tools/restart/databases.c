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

/* SEEN has the ranks and patterns of the databases among the files before this one. */
static void learn_from(struct database *database, const struct ft_job_file *file,
                       struct ft_map *seen)
{
    uint64_t key = ft_series_key_of_name(name_of(file), file->logged->event.rank);

    database->is_in_use |= is_open(file);
    database->replaces_another = is_being_made(file) && ft_map_get(seen, key);
    ft_map_set(seen, key, true);
}

void ft_databases_mark(struct ft_timeline *timeline)
{
    struct ft_map databases = {0}; /* by path */
    struct ft_map seen = {0};
    struct database *database;

    FT_EACH (logged, timeline->log->events)
        if (logged->event.kind == FT_LOGGED_WRITTEN && (logged->event.flags & FT_EVENT_DATABASE))
            ft_map_set(&databases, ft_logged_key(logged, logged->path),
                       (uintptr_t)ft_timeline_allocate(timeline, sizeof *database));
    FT_EACH (file, timeline->files)
        if ((database = named(&databases, *file, name_of(*file))))
            learn_from(database, *file, &seen);
        else if ((database = served_by(&databases, *file)))
            database->is_in_use |= is_open(*file);
    FT_EACH (file, timeline->files) {
        database = named(&databases, *file, name_of(*file));
        database = database ? database : served_by(&databases, *file);
        (*file)->recovers_itself = database && database->is_in_use && !database->replaces_another;
    }
    ft_map_clear(&databases);
    ft_map_clear(&seen);
}
