#include "store/shard.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/path.h"
#include "common/sys.h"

#define MAGIC "FTSHIMST"
#define MOST_MEMBERS (1 << 24)

void ft_shard_seal(struct ft_shard_header *header)
{
    ft_stored_seal(&header->stored, MAGIC, sizeof *header);
}

uint64_t ft_shard_checksum(const struct ft_shard_header *header, const struct ft_shard_entry *entry)
{
    return ft_stored_hash(&entry->commit,
                          sizeof *entry - sizeof entry->checksum + ft_cells_stored(entry->cells)) ^
           header->epoch ^ header->first;
}

int ft_shard_open(const char *path, struct ft_shard_header *header, struct ft_error *error)
{
    int fd = ft_io_open_own(path, O_RDONLY, error);

    if (fd >= 0 &&
        ft_stored_read(fd, path, MAGIC, &header->stored, sizeof *header, sizeof *header, error) < 0)
        ft_io_close(&fd);
    header->host[sizeof header->host - 1] = '\0';
    return fd;
}

static bool is_plausible(struct ft_cells cells)
{
    if (!cells.stride && cells.count == 1)
        cells.stride = cells.length;
    return cells.length && cells.length <= cells.stride && cells.stride <= FT_UNDO_LONGEST &&
           cells.count && cells.count <= FT_UNDO_LONGEST &&
           ft_cells_span(cells) <= FT_UNDO_LONGEST && cells.offset <= INT64_MAX;
}

int ft_shard_read_entry(int fd, const char *path, const struct ft_shard_header *header,
                        uint64_t position, struct ft_shard_entry *entry, struct ft_error *error)
{
    size_t wanted = sizeof *entry;
    ssize_t count = ft_io_read(fd, entry, wanted, position);
    bool plausible = count == (ssize_t)wanted && is_plausible(entry->cells);

    if (plausible) {
        wanted = ft_cells_stored(entry->cells);
        count = ft_io_read(fd, entry + 1, wanted, position + sizeof *entry);
    }
    if (count < 0)
        return ft_error_set(error, errno, "cannot read %s", path);
    if (count < (ssize_t)wanted)
        return ft_error_set(error, 0, "%s is truncated", path);
    if (!plausible || entry->checksum != ft_shard_checksum(header, entry))
        return ft_error_set(error, 0, "%s is corrupt at byte %lu", path, position);
    return 0;
}

int ft_shard_path(char *path, const char *directory, uint64_t epoch, const char *suffix,
                  struct ft_error *error)
{
    return ft_path_format(path, error, "%s/%016lx.%s", directory, epoch, suffix);
}

/* Steps PATH to the next file of the listing whose name has this SUFFIX. */
static bool next_file(char *path, DIR *listing, const char *directory, const char *suffix)
{
    struct ft_error ignored;

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *dot = strrchr(entry->d_name, '.');

        if (dot && strcmp(dot + 1, suffix) == 0 &&
            ft_path_format(path, &ignored, "%s/%s", directory, entry->d_name) == 0)
            return true;
    }
    if (listing)
        rewinddir(listing);
    return false;
}

static bool load_header(const char *path, struct ft_shard_header *header)
{
    struct ft_error ignored;
    int fd = ft_shard_open(path, header, &ignored);
    bool loaded = fd >= 0;

    ft_io_close(&fd);
    return loaded;
}

struct ft_shards ft_shards_load(const char *directory, uint64_t epoch)
{
    DIR *listing = opendir(directory);
    struct ft_shards shards = {0};
    struct ft_shard_header header;
    char path[PATH_MAX];
    size_t found = 0;

    while (next_file(path, listing, directory, "strand")) {
        if (!load_header(path, &header) || header.epoch != epoch || header.members < 1 ||
            header.members > MOST_MEMBERS)
            continue;
        if (!shards.members && (shards.members = calloc(header.members, sizeof *shards.members)))
            shards.count = header.members;
        if (shards.members && (size_t)header.member < shards.count &&
            !shards.members[header.member].path) {
            shards.members[header.member] = (struct ft_shard_member){strdup(path), header};
            found += shards.members[header.member].path != NULL;
        }
    }
    if (listing)
        closedir(listing);
    shards.whole = found && found == shards.count;
    return shards;
}

void ft_shards_free(struct ft_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        free(shards->members[i].path);
    free(shards->members);
    *shards = (struct ft_shards){0};
}

bool ft_shard_is_held(const char *path)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    int fd = ft_sys_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    bool held =
        fd >= 0 && ft_sys_fcntl_lock(fd, FT_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

    ft_io_close(&fd);
    return held;
}

void ft_shards_sweep(const char *directory)
{
    DIR *listing = opendir(directory);
    struct ft_shard_header header;
    char path[PATH_MAX];

    if (!listing)
        return;
    if (!next_file(path, listing, directory, "record")) {
        /* Ranks on other hosts may be about to open a file. */
        while (next_file(path, listing, directory, "strand"))
            if (!ft_shard_is_held(path) ||
                (load_header(path, &header) && (header.flags & FT_SHARD_ENDING)))
                ft_sys_unlink(path);
        while (next_file(path, listing, directory, FT_SHARD_LAST))
            ft_sys_unlink(path);
        while (next_file(path, listing, directory, FT_SHARD_OLD))
            ft_sys_unlink(path);
        while (next_file(path, listing, directory, FT_SHARD_FENCE))
            ft_sys_unlink(path);
        while (next_file(path, listing, directory, FT_SHARD_FINISHED))
            ft_sys_unlink(path);
    }
    closedir(listing);
}
