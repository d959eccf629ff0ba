#include "tools/rescue/point_copy.h"

#include <dirent.h>
#include <errno.h>

#include "common/io.h"
#include "common/place.h"
#include "common/sys.h"
#include "tools/rescue/hand_over.h"
#include "tools/rescue/staging.h"
#include "tools/restart/copies.h"
#include "tools/restart/mpi_files.h"
#include "tools/restart/series.h"
#include "tools/restart/versions.h"

/* Another host may not have come to a checkpoint that this one has finished so recently. */
#define HOSTS_APART (5 * FT_SECOND)

static bool is_wanted(const struct ft_rescue *rescue, const struct ft_job_file *file,
                      bool with_protected)
{
    const struct ft_act *last = file->last_write;

    if (!last || !file->path || file->is_log || file->recovers_itself || last->is_open ||
        !(file->logged->event.flags & FT_EVENT_ON_FAST_PATH))
        return false;
    if (ft_act_has(last, FT_EVENT_JOURNALLED) &&
        (!with_protected || ft_act_has(last, FT_EVENT_STAYS_OPEN)))
        return false;
    return !ft_is_mpi_file(file->path) && !ft_place_is_excluded(rescue->host->exclude, file->path);
}

struct ft_point_plan ft_point_copy_plan(struct ft_rescue *rescue, bool with_protected)
{
    const struct ft_timeline *timeline = ft_hand_over_timeline(rescue);
    struct ft_point_plan plan = {.is_settled = !timeline->doubted};

    FT_EACH (act, timeline->acts)
        plan.is_settled &= !act->is_undone;
    FT_EACH (each, timeline->files) {
        const struct ft_job_file *file = *each;
        struct ft_pinned_file pinned = {.version = file->last_write, .path = file->path};
        const struct ft_generation *generation = pinned.version ? pinned.version->generation : NULL;

        if (!is_wanted(rescue, file, with_protected) || lstat(file->path, &pinned.status) < 0)
            continue;
        /* The next checkpoint may have begun since the log was read. */
        plan.is_settled &= ft_nanoseconds(pinned.status.st_mtim) <
                           timeline->origin + pinned.version->end + FT_SECOND / 50;
        plan.digest += ft_hash_text(file->path, ft_act_id(pinned.version));
        plan.bytes += pinned.status.st_blocks * 512;
        if (generation && generation->before && !ft_act_has(pinned.version, FT_EVENT_FRESH) &&
            (!plan.period || generation->series->period < plan.period))
            plan.period = generation->series->period;
        FT_APPEND(plan.files, pinned);
    }
    return plan;
}

static bool is_like(const char *path, const struct stat *status)
{
    struct stat found;

    return lstat(path, &found) == 0 && found.st_size == status->st_size &&
           ft_nanoseconds(found.st_mtim) == ft_nanoseconds(status->st_mtim);
}

/* If the program has replaced it since, it has been kept. */
static const char *find_version(const struct ft_rescue *rescue, const struct ft_pinned_file *file)
{
    const char *found = is_like(file->path, &file->status) ? file->path : NULL;

    FT_EACH (keep, rescue->host->keeps) {
        DIR *listing = found ? NULL : opendir(*keep);

        for (const struct dirent *entry; listing && !found && (entry = readdir(listing));)
            if (strstr(entry->d_name, ".before") &&
                is_like(ft_format("%s/%s", *keep, entry->d_name), &file->status))
                found = ft_format("%s/%s", *keep, entry->d_name);
        if (listing)
            closedir(listing);
    }
    return found;
}

static int copy_version(struct ft_rescue *rescue, const struct ft_pinned_file *file,
                        const char *name, struct ft_error *error)
{
    enum { MOST_TRIES = 3 };

    for (int tries = 0; tries < MOST_TRIES; tries++) {
        const char *from = find_version(rescue, file);
        struct ft_staging copy;
        struct stat status;
        int result;

        if (!from)
            break;
        result = ft_staging_copy_unless(&copy, from, &status, name, rescue->is_cancelled, error);
        if (result == 0 && is_like(from, &file->status))
            return ft_staging_publish(&copy,
                                      &(struct ft_publication){.name = name,
                                                               .displaces = FT_DISPLACES_NONE,
                                                               .needs_its_name = true},
                                      error);
        if (result == 0)
            ft_staging_discard(&copy);
        else if (is_like(from, &file->status))
            return -1;
    }
    return ft_error_set(error, ESTALE, "%s was replaced too soon", file->path);
}

int ft_point_copy_make(struct ft_rescue *rescue, const struct ft_point_plan *plan, const char *copy,
                       const char *earlier, struct ft_error *error)
{
    const struct ft_timeline *timeline = ft_hand_over_timeline(rescue);
    const char *log = ft_format("%s/" FT_HOST_LOG, ft_versions_folder(copy, rescue->host->host));

    if (ft_io_make_parents(log, true, error) < 0)
        return -1;
    FT_EACH (act, timeline->acts)
        if (rescue->host->spans_hosts && act->generation &&
            act->end > timeline->progress - HOSTS_APART)
            ft_hand_over_act(rescue, act, copy);
    FT_EACH (file, plan->files) {
        const char *name = ft_versions_path(copy, timeline, file->version, FT_KEPT_AFTER);
        bool is_linked =
            earlier &&
            link(ft_versions_path(earlier, timeline, file->version, FT_KEPT_AFTER), name) == 0;

        if (!is_linked && copy_version(rescue, file, name, error) < 0)
            return -1;
    }
    return ft_file_log_save(&rescue->log, log, true, error);
}

const char *ft_point_copy_of(struct ft_rescue *rescue, const char *path)
{
    const struct ft_job_file *file = (void *)ft_map_get(&rescue->logged, ft_hash_text(path, 0));
    struct stat status;

    if (!file || !file->last_write || !rescue->copies.count || lstat(path, &status) < 0)
        return NULL;
    FT_EACH (copy, rescue->copies) {
        const char *found =
            ft_versions_path(*copy, &rescue->timeline, file->last_write, FT_KEPT_AFTER);

        if (S_ISREG(status.st_mode) && is_like(found, &status))
            return found;
    }
    return NULL;
}
