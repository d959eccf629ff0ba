#include "tools/rescue/restore_point.h"

#include <errno.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/path.h"
#include "store/publish.h"

#define SET_ASIDE "set-aside"

const char *ft_restore_place(const struct ft_restore *restore, const struct ft_restart_file *member)
{
    return restore->to ? ft_format("%s/%s", restore->to, member->relative) : member->path;
}

bool ft_restore_wants(const struct ft_restore *restore, const char *host, int64_t rank)
{
    return (!restore->host || ft_same(host, ft_text_as_utf8(restore->host))) &&
           (restore->rank == FT_NONE || restore->rank == (rank == FT_NONE ? 0 : rank));
}

static bool is_replaced(const struct ft_restart_point *point, const char *path)
{
    FT_EACH (member, point->files)
        if (ft_same(member->path, path))
            return true;
    return false;
}

static const char *move_beside(const char *path, struct ft_error *error)
{
    struct stat status;
    const char *to;
    int number = 1;

    do
        to = ft_format("%s.~%d~", path, number++);
    while (lstat(to, &status) == 0);
    if (rename(path, to) == 0)
        return to;
    ft_error_set(error, errno, "cannot move %s aside", path);
    return NULL;
}

/* A name beside a numbered file would still match the program's search for its newest one. */
static const char *move_aside(const char *path, const char *relative, const char *folder,
                              struct ft_error *error)
{
    size_t length = strlen(path) - ft_min(strlen(path), strlen(relative));
    const char *homes[] = {
        ft_format("%s/" SET_ASIDE, folder),
        ft_format("%.*s.ftshim-" SET_ASIDE "-%s", (int)length, path, ft_path_base(folder))};

    for (size_t i = 0; i < FT_COUNT(homes); i++) {
        const char *to = ft_format("%s/%s", homes[i], relative);
        struct stat status;

        for (int number = 2; lstat(to, &status) == 0; number++)
            to = ft_format("%s/%s.~%d~", homes[i], relative, number);
        if (ft_io_make_parents(to, false, error) == 0 && rename(path, to) == 0)
            return to;
        ft_error_set(error, errno, "cannot move %s aside", path);
    }
    return NULL;
}

/* A later job may have written under the same name. */
static bool is_the_jobs(const char *path, const struct ft_run *run,
                        const struct ft_restart_point *point)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return false;
    FT_EACH (member, point->files)
        if (ft_same(ft_format("%lx", ft_publish_fingerprint_of(&status)), member->fingerprint))
            return !ft_same(ft_path_base(path), ft_path_base(member->path));
    return ft_nanoseconds(status.st_mtim) < run->ended + FT_WAIT_HEARTBEAT;
}

static bool holds_member(const struct ft_restart_point *point, const char *folder)
{
    FT_EACH (member, point->files)
        if (ft_path_below(member->path, folder) || ft_path_below(member->copy, folder))
            return true;
    return false;
}

/* Folders come last, and the inner ones first. One that still holds anything stays. */
void ft_restore_set_aside(const struct ft_restore *restore, const struct ft_run *run,
                          const char *folder, struct ft_restored *result)
{
    const struct ft_restart_point *point = run->restart_point;
    struct ft_error error;

    FT_EACH (newer, point->newer) {
        const char *path = ft_restore_place(restore, newer);
        const char *to;

        if (newer->is_folder || !ft_restore_wants(restore, newer->host, newer->rank) ||
            !is_the_jobs(path, run, point))
            continue;
        to = is_replaced(point, newer->path) ? move_beside(path, &error)
                                             : move_aside(path, newer->relative, folder, &error);
        restore->tell(to, to ? ft_format("set %s aside as %s", path, to) : error.text);
        result->is_well &= to != NULL;
        result->leaves_unsound |= !to;
    }
    for (size_t i = point->newer.count; i-- > 0;) {
        const struct ft_restart_file *newer = &point->newer.items[i];

        if (newer->is_folder && !holds_member(point, newer->path))
            rmdir(ft_restore_place(restore, newer));
    }
}
