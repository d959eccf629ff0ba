#include "shim/versions/moving.h"

#include "common/kernel.h"
#include "shim/versions/keeping.h"
#include "shim/versions/reading.h"
#include "shim/versions/writes.h"

static bool examine(int directory, const char *name, struct stat *status)
{
    int saved = errno;
    bool exists = ft_kernel_stat(directory, name, status, AT_SYMLINK_NOFOLLOW) == 0;

    errno = saved;
    return exists;
}

static bool is_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) || S_ISLNK(status->st_mode);
}

static struct ft_file_event event_over(enum ft_event_kind kind, const struct stat *status)
{
    return (struct ft_file_event){.kind = kind,
                                  .flags = FT_EVENT_EXISTED,
                                  .bytes = status->st_size,
                                  .modified = ft_nanoseconds(status->st_mtim)};
}

/* Without a keep on its own disk, or without hard links there, only a copy will do. A small file is
 * always copied: it may be a lock file, whose users count its links. */
static void keep(uint64_t id, int directory, const char *name, const struct stat *status)
{
    bool is_small = S_ISREG(status->st_mode) && (uint64_t)status->st_size <= FT_BLOCK;
    int saved = errno;
    int fd;

    if ((is_small || !ft_keeping_link(id, FT_KEPT_BEFORE, directory, name, status)) &&
        (fd = ft_reading_open(directory, name, O_NOFOLLOW)) >= 0) {
        (is_small ? ft_keeping_copy : ft_keeping_copy_if_cheap)(id, fd, status);
        ft_reading_close(fd);
    }
    errno = saved;
}

uint64_t ft_moving_rename(int from_directory, const char *from, int to_directory, const char *to,
                          bool swaps)
{
    struct ft_file_event event = {.kind = FT_LOGGED_RENAME};
    FT_EVENT_PATH(old_path);
    FT_EVENT_PATH(path);
    struct stat replaced;
    struct stat moved;
    bool is_followed;
    bool replaces;
    uint64_t id;

    if (!ft_events_are_wanted() || !path || !old_path || !examine(from_directory, from, &moved))
        return 0;
    replaces = examine(to_directory, to, &replaced);
    is_followed = ft_events_locate(old_path, from_directory, from);
    is_followed |= ft_events_locate(path, to_directory, to);
    if (!is_followed || !old_path->text[0] || !path->text[0] ||
        (replaces && replaced.st_ino == moved.st_ino))
        return 0;
    if (replaces)
        event = event_over(FT_LOGGED_RENAME, &replaced);
    event.flags |=
        (S_ISDIR(moved.st_mode) ? FT_EVENT_OF_FOLDER : 0) | (swaps ? FT_EVENT_SWAPPED : 0);
    if (ft_nanoseconds(moved.st_mtim) < ft_rank.host_files->started)
        event.flags |= FT_EVENT_MOVES_OLD;
    id = ft_events_begin(event, path, old_path->text);
    if (replaces && !swaps && is_file(&replaced) && ft_keeping_wants(path->text))
        keep(id, to_directory, to, &replaced);
    return id;
}

uint64_t ft_moving_delete(int directory, const char *name)
{
    FT_EVENT_PATH(path);
    struct stat status;
    uint64_t id;

    if (!ft_events_are_wanted() || !examine(directory, name, &status) || !is_file(&status) ||
        !ft_events_locate(path, directory, name))
        return 0;
    id = ft_events_begin(event_over(FT_LOGGED_DELETE, &status), path, NULL);
    if (ft_keeping_wants(path->text) && !ft_writes_has_open(&status))
        keep(id, directory, name, &status);
    return id;
}

static uint64_t begin_new(struct ft_file_event event, int directory, const char *name)
{
    FT_EVENT_PATH(path);
    struct stat status;

    if (!ft_events_are_wanted() || examine(directory, name, &status) ||
        !ft_events_locate(path, directory, name))
        return 0;
    return ft_events_begin(event, path, NULL);
}

uint64_t ft_moving_make_folder(int directory, const char *name)
{
    return begin_new((struct ft_file_event){.kind = FT_LOGGED_FOLDER}, directory, name);
}

uint64_t ft_moving_make_name(int directory, const char *name)
{
    uint64_t id = begin_new(
        (struct ft_file_event){.kind = FT_LOGGED_BEGIN, .flags = FT_EVENT_FRESH}, directory, name);

    if (id)
        ft_events_add((struct ft_file_event){.kind = FT_LOGGED_END, .id = id}, "");
    return id;
}

int ft_moving_end(uint64_t id, int result)
{
    if (id && result != 0)
        ft_events_add((struct ft_file_event){.kind = FT_LOGGED_CANCEL, .id = id}, "");
    return result;
}
