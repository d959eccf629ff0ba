#include "store/record.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/journal.h"

#define MAGIC "FTSHIMRC"
#define SUFFIX ".record"

_Static_assert(sizeof(struct ft_record) <= 4096, "a kill must not tear a record");

int ft_record_stem(char *stem, const char *state, const struct stat *status, struct ft_error *error)
{
    return ft_path_format(stem, error, "%s/%lx-%lx", state, status->st_dev, status->st_ino);
}

/* Store formats 1 and 2 had flags in place of the kind, and zero where that is now. */
static void take_kind_from_flags(struct ft_record *record)
{
    static const struct {
        uint32_t flag;
        enum ft_kind kind;
    } old[] = {{256, FT_KIND_PARALLEL_HDF5}, {8192, FT_KIND_NETCDF}, {65536, FT_KIND_BYTES}};

    for (size_t i = 0; i < FT_COUNT(old); i++)
        if (record->flags & old[i].flag) {
            record->kind = old[i].kind;
            record->flags &= ~old[i].flag;
        }
}

int ft_record_open(const char *stem, int flags, struct ft_record *record, struct ft_error *error)
{
    const size_t fixed = offsetof(struct ft_record, path);
    char path[PATH_MAX];
    int fd;

    if (ft_path_format(path, error, "%s" SUFFIX, stem) < 0)
        return -1;
    fd = ft_io_open_own(path, flags, error);
    if (fd < 0)
        return -1;
    if (ft_stored_read(fd, path, MAGIC, &record->stored, fixed + 1, sizeof *record, error) == 0) {
        record->path[record->stored.size - fixed - 1] = '\0';
        record->boot[sizeof record->boot - 1] = record->host[sizeof record->host - 1] = '\0';
        take_kind_from_flags(record);
        if (record->path[0] == '/' && ft_format_of_kind(record->kind) &&
            ft_max(record->name_offset, record->tree_offset) < strlen(record->path))
            return fd;
        ft_error_set(error, 0, "%s is corrupt: it names no file", path);
    }
    ft_io_close(&fd);
    return -1;
}

int ft_record_load(const char *stem, struct ft_record *record, struct ft_error *error)
{
    int fd = ft_record_open(stem, O_RDONLY, record, error);

    if (fd < 0)
        return -1;
    ft_io_close(&fd);
    return 0;
}

static size_t seal(struct ft_record *record)
{
    size_t size = offsetof(struct ft_record, path) + strlen(record->path) + 1;

    ft_stored_seal(&record->stored, MAGIC, size);
    return size;
}

int ft_record_create(const char *stem, struct ft_record *record, struct ft_error *error)
{
    char path[PATH_MAX];

    if (ft_path_format(path, error, "%s" SUFFIX, stem) < 0)
        return -1;
    return ft_io_replace(path, record, seal(record), 0600, record->flags & FT_RECORD_MIRROR, error);
}

int ft_record_write(int fd, struct ft_record *record)
{
    return ft_io_write(fd, record, seal(record), 0);
}

bool ft_record_claim(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    return ft_sys_fcntl_lock(fd, FT_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool ft_record_can_claim(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    return ft_sys_fcntl_lock(fd, FT_OFD_GETLK, &lock) == 0;
}

static bool mark_path(char *path, const char *stem, enum ft_fault fault)
{
    struct ft_error ignored;

    return ft_path_format(path, &ignored, "%s.%s", stem,
                          fault == FT_FAULT_SHARED ? "shared" : "foreign") == 0;
}

void ft_record_mark(const char *stem, enum ft_fault fault)
{
    char path[PATH_MAX];
    struct ft_error ignored;
    int fd = mark_path(path, stem, fault) ? ft_io_open_own(path, O_WRONLY | O_CREAT, &ignored) : -1;

    if (fd < 0)
        ft_journal_remove(stem); /* a missing journal proves nothing either */
    ft_io_close(&fd);
}

void ft_record_unmark(const char *stem, enum ft_fault fault)
{
    char path[PATH_MAX];

    if (mark_path(path, stem, fault))
        ft_sys_unlink(path);
}

enum ft_fault ft_record_marked(const char *stem)
{
    static const enum ft_fault marks[] = {FT_FAULT_SHARED, FT_FAULT_FOREIGN};
    char path[PATH_MAX];
    struct stat status;

    for (size_t i = 0; i < FT_COUNT(marks); i++)
        if (mark_path(path, stem, marks[i]) && ft_sys_lstat(path, &status) == 0)
            return marks[i];
    return FT_FAULT_NONE;
}

int ft_record_previous(char *path, const char *stem, struct ft_error *error)
{
    return ft_path_format(path, error, "%s.previous", stem);
}

void ft_record_remove(const char *stem)
{
    static const char *const suffixes[] = {SUFFIX, ".shared", ".foreign", ".data", ".previous"};
    char path[PATH_MAX];
    struct ft_error ignored;

    for (size_t i = 0; i < FT_COUNT(suffixes); i++)
        if (ft_path_format(path, &ignored, "%s%s", stem, suffixes[i]) == 0)
            ft_sys_unlink(path);
    ft_journal_remove(stem);
}

void ft_record_each(const char *directory, void (*visit)(const char *stem, void *context),
                    void *context)
{
    DIR *listing = opendir(directory);
    const struct dirent *entry;

    if (!listing)
        return;
    while ((entry = readdir(listing))) {
        const char *dot = strrchr(entry->d_name, '.');
        char stem[PATH_MAX];
        struct ft_error ignored;

        if (dot && strcmp(dot, SUFFIX) == 0 &&
            ft_path_format(stem, &ignored, "%s/%.*s", directory, (int)(dot - entry->d_name),
                           entry->d_name) == 0)
            visit(stem, context);
    }
    closedir(listing);
}
