#include "shim/files/names.h"

#include <errno.h>
#include <string.h>

#include "shim/files/track.h"
#include "shim/lookup/libc.h"
#include "store/io.h"
#include "store/path.h"

/* What a name stood for just before a call changed it. */
struct entry {
    bool exists;
    struct stat status;
    char path[PATH_MAX];
};

static struct ft_file *open_file(const char *stem)
{
    struct ft_file *file = ft_track_files;

    while (file && !(file->stem && strcmp(file->stem, stem) == 0))
        file = file->next;
    return file;
}

/* PATH is NULL for a file that is gone. */
static void relocate(const char *stem, const char *path)
{
    struct ft_file *file = open_file(stem);
    struct ft_place place = path ? ft_place_of(&ft_track_places, path) : (struct ft_place){0};
    struct ft_record stored;
    struct ft_error ignored;
    int fd = ft_record_open(stem, O_RDWR, &stored, &ignored);
    bool left = fd >= 0 && place.fast < 0 && !(stored.flags & FT_RECORD_IN_PLACE);

    if (fd < 0)
        return;
    /* A closed file that the program has moved off the fast path needs nothing more. */
    if (!path || place.excluded || strlen(path) >= sizeof stored.path || (left && !file)) {
        if (file)
            ft_track_drop(file);
        else
            ft_record_remove(stem);
    } else {
        ft_track_describe(&stored, path, place);
        ft_record_write(fd, &stored);
        if (file) {
            ft_track_describe(&file->record, path, place);
            file->journal.options.stamped = place.fast < 0;
        }
    }
    ft_rank.slot->file_events++;
    ft_io_close(&fd);
}

static void relocate_entry(const struct entry *entry, const char *path)
{
    struct ft_record record;
    struct ft_error ignored;
    char stem[PATH_MAX];

    if (entry->exists && S_ISREG(entry->status.st_mode) &&
        ft_track_stem(stem, (struct ft_place){.fast = -1}, &entry->status, false, &ignored) == 0 &&
        ft_record_load(stem, &record, &ignored) == 0 && strcmp(record.path, entry->path) == 0)
        relocate(stem, path);
}

static void relocate_if_inside(const char *stem, void *context)
{
    const struct entry *const *move = context;
    struct ft_record record;
    struct ft_error ignored;
    char path[PATH_MAX];
    const char *below;

    if (ft_record_load(stem, &record, &ignored) == 0 &&
        (below = ft_path_below(record.path, move[0]->path)) &&
        ft_path_format(path, &ignored, "%s/%s", move[1]->path, below) == 0)
        relocate(stem, path);
}

static void examine(struct entry *entry, int directory, const char *name)
{
    char parent[PATH_MAX];
    char resolved[PATH_MAX];
    struct ft_error ignored;
    int saved = errno;
    size_t length;
    int fd;

    entry->exists = fstatat(directory, name, &entry->status, AT_SYMLINK_NOFOLLOW) == 0;
    entry->path[0] = '\0';
    if (entry->exists || errno == ENOENT) {
        snprintf(resolved, sizeof resolved, "%s", name);
        for (length = strlen(resolved); length > 1 && resolved[length - 1] == '/'; length--)
            resolved[length - 1] = '\0';
        ft_path_parent(parent, resolved);
        fd = (int)syscall(SYS_openat, directory, parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0 && ft_path_behind_descriptor(parent, fd))
            ft_path_format(entry->path, &ignored, "%s/%s", parent[1] ? parent : "",
                           ft_path_base(resolved));
        ft_io_close(&fd);
    }
    errno = saved;
}

static void moved(const struct entry *from, const struct entry *to)
{
    const struct entry *move[] = {from, to};
    const struct ft_slot *slot = ft_rank.slot;

    relocate_entry(from, to->path);
    if (from->exists && S_ISDIR(from->status.st_mode))
        for (size_t at = 0; at < slot->states_length; at += strlen(slot->states + at) + 1)
            ft_record_each(slot->states + at, relocate_if_inside, move);
}

static int after_rename(int result, const struct entry *from, const struct entry *to, bool swapped)
{
    int saved = errno;

    if (result < 0 || !to->path[0] || strcmp(from->path, to->path) == 0)
        return result;
    ft_track_lock();
    if (!swapped || S_ISREG(to->status.st_mode))
        relocate_entry(to, swapped ? from->path : NULL);
    moved(from, to);
    ft_track_unlock();
    errno = saved;
    return result;
}

static int after_unlink(int result, const struct entry *entry)
{
    int saved = errno;

    if (result == 0) {
        ft_track_lock();
        relocate_entry(entry, NULL);
        ft_track_unlock();
    }
    errno = saved;
    return result;
}

/* The entries are large, so they are not on the stack of a process that is not a rank. */
static __attribute__((noinline)) int rename_in_rank(int from_directory, const char *from_name,
                                                    int to_directory, const char *to_name,
                                                    unsigned flags)
{
    struct entry from;
    struct entry to;

    examine(&from, from_directory, from_name);
    examine(&to, to_directory, to_name);
    return after_rename(FT_LIBC(renameat2)(from_directory, from_name, to_directory, to_name, flags),
                        &from, &to, flags & RENAME_EXCHANGE);
}

static __attribute__((noinline)) int unlink_in_rank(int directory, const char *name,
                                                    int (*call)(const char *))
{
    struct entry entry;

    examine(&entry, directory, name);
    return after_unlink(call ? call(name) : FT_LIBC(unlinkat)(directory, name, 0), &entry);
}

FT_EXPORT int renameat2(int from_directory, const char *from, int to_directory, const char *to,
                        unsigned flags)
{
    return (ft_rank_is_this_process() ? rename_in_rank : FT_LIBC(renameat2))(
        from_directory, from, to_directory, to, flags);
}

FT_EXPORT int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    return ft_rank_is_this_process() ? rename_in_rank(from_directory, from, to_directory, to, 0)
                                     : FT_LIBC(renameat)(from_directory, from, to_directory, to);
}

FT_EXPORT int rename(const char *from, const char *to)
{
    return ft_rank_is_this_process() ? rename_in_rank(AT_FDCWD, from, AT_FDCWD, to, 0)
                                     : FT_LIBC(rename)(from, to);
}

FT_EXPORT int unlinkat(int directory, const char *name, int flags)
{
    return !flags && ft_rank_is_this_process() ? unlink_in_rank(directory, name, NULL)
                                               : FT_LIBC(unlinkat)(directory, name, flags);
}

FT_EXPORT int unlink(const char *name)
{
    return ft_rank_is_this_process() ? unlink_in_rank(AT_FDCWD, name, FT_LIBC(unlink))
                                     : FT_LIBC(unlink)(name);
}

FT_EXPORT int remove(const char *name)
{
    return ft_rank_is_this_process() ? unlink_in_rank(AT_FDCWD, name, FT_LIBC(remove))
                                     : FT_LIBC(remove)(name);
}

void ft_names_refresh(void)
{
    char path[PATH_MAX];
    struct stat status;

    for (struct ft_file *file = ft_track_files; file; file = file->next)
        if (file->stem && ft_sys_fstat(file->fd, &status) == 0 && status.st_nlink &&
            status.st_ino == file->record.inode && ft_path_behind_descriptor(path, file->fd) &&
            strcmp(path, file->record.path) != 0)
            relocate(file->stem, path);
}
