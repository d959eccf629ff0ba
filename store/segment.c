#include "store/segment.h"

#include <errno.h>
#include <limits.h>

#include "common/base.h"
#include "common/io.h"
#include "common/path.h"
#include "common/shared_disk.h"
#include "common/sys.h"

#define MAGIC "FTSHIMUJ"

static const struct {
    enum ft_cure cure;
    const char *text;
} faults[] = {
    [FT_FAULT_NONE] = {FT_CURE_COMMIT, "no fault"},
    [FT_FAULT_UNCOMMITTED] = {FT_CURE_COMMIT,
                              "no commit ever happened: the file was never flushed or closed"},
    [FT_FAULT_LIMIT] = {FT_CURE_COMMIT, "the journal reached its limit (FTSHIM_JOURNAL_LIMIT)"},
    [FT_FAULT_JOURNAL_IO] = {FT_CURE_COMMIT, "the journal's disk was full or failed"},
    [FT_FAULT_RETIRED] = {FT_CURE_COMMIT, "the commit is no longer kept"},
    [FT_FAULT_UNSEEN_DRIVER] = {FT_CURE_CLOSE,
                                "it was open through an HDF5 driver that ftshim cannot follow"},
    [FT_FAULT_UNSEEN_LIBRARY] =
        {FT_CURE_CLOSE,
         "it was open in a statically linked or unknown HDF5, which ftshim cannot flush"},
    [FT_FAULT_MPI_IO] =
        {FT_CURE_CLOSE,
         "it was open through MPI-IO, and not all of its ranks could keep a journal"},
    [FT_FAULT_DESCRIPTORS] = {FT_CURE_CLOSE,
                              "too few file descriptors were left to keep a journal"},
    [FT_FAULT_WRITE_FAILED] = {FT_CURE_NONE, "one of the program's writes to it failed"},
    [FT_FAULT_SHARED] = {FT_CURE_NONE, "several processes wrote it at once"},
    [FT_FAULT_BUDGET] =
        {FT_CURE_COMMIT,
         "the host's journals reached their budget, a quarter of the free space or memory"},
    [FT_FAULT_FOREIGN] = {FT_CURE_COMMIT, "another process wrote it, such as a forked child"},
    [FT_FAULT_UNSEEN_FLUSHES] = {FT_CURE_COMMIT,
                                 "the program's flushes are unseen, as with a static HDF5 or "
                                 "NC_SHARE, and a rollback could undo them"},
    [FT_FAULT_DELETED] = {FT_CURE_COMMIT, "its journal was deleted while the job ran"},
    [FT_FAULT_RECREATED] =
        {FT_CURE_COMMIT,
         "it was being written anew, and there was no room to keep the version before"},
    [FT_FAULT_SHARDS] = {FT_CURE_CLOSE, "it was open through MPI-IO"},
    [FT_FAULT_SHARD_MISSING] = {FT_CURE_CLOSE,
                                "the journal of one of its ranks is missing or cannot be read"},
    [FT_FAULT_DATATYPE] = {FT_CURE_COMMIT,
                           "it was overwritten through an MPI-IO view with an unknown datatype"},
    [FT_FAULT_APART] = {FT_CURE_COMMIT,
                        "its ranks did not all come to a flush within twice FTSHIM_TIMEOUT"},
    [FT_FAULT_RACE] = {FT_CURE_COMMIT,
                       "ranks on different hosts overwrote the same bytes, in an unknown order"},
    [FT_FAULT_UNEVEN] = {FT_CURE_COMMIT,
                         "it was never flushed by all its ranks, and they stopped at different "
                         "points: some may not have written their part"},
    [FT_FAULT_UNSEEN_CALL] =
        {FT_CURE_CLOSE,
         "it was written with an MPI-IO call that HDF5 does not use, and ftshim does not follow"},
    [FT_FAULT_SPREAD] = {FT_CURE_CLOSE, "the program uses subfiling, or another driver or "
                                        "connector that ftshim cannot follow through MPI-IO"},
};

const char *ft_fault_explain(enum ft_fault fault)
{
    return fault < FT_COUNT(faults) ? faults[fault].text : "its journal has an unknown fault";
}

enum ft_cure ft_fault_cure(enum ft_fault fault)
{
    return fault < FT_COUNT(faults) ? faults[fault].cure : FT_CURE_NONE;
}

int ft_segment_path(char *path, const char *stem, int index, struct ft_error *error)
{
    return ft_path_format(path, error, "%s.undo%d", stem, index);
}

int ft_segment_read(int fd, const char *path, struct ft_segment_header *header,
                    struct ft_error *error)
{
    return ft_stored_read(fd, path, MAGIC, &header->stored, sizeof *header, sizeof *header, error);
}

void ft_segment_seal(struct ft_segment_header *header)
{
    ft_stored_seal(&header->stored, MAGIC, sizeof *header);
}

int ft_segment_open(const char *path, int flags, struct ft_segment_header *header,
                    struct ft_error *error)
{
    int fd = ft_io_open_own(path, flags, error);

    if (fd >= 0 && ft_segment_read(fd, path, header, error) < 0)
        ft_io_close(&fd);
    return fd;
}

int ft_segment_find(const char *stem, uint64_t before, struct ft_segment_header *header,
                    struct ft_error *error)
{
    char path[PATH_MAX];
    int found = -1;

    for (int index = 0; index < FT_SEGMENTS; index++) {
        struct ft_segment_header candidate;
        int fd;

        if (ft_segment_path(path, stem, index, error) < 0)
            return -1;
        fd = ft_segment_open(path, O_RDONLY, &candidate, error);
        if (fd < 0 && error->code == ENOENT)
            continue;
        if (fd < 0)
            return -1;
        ft_io_close(&fd);
        if (candidate.fault != FT_FAULT_RETIRED && candidate.commit.number < before &&
            (found < 0 || candidate.commit.number > header->commit.number)) {
            *header = candidate;
            found = index;
        }
    }
    return found >= 0 ? found : ft_error_set(error, ENOENT, "cannot open %s.undo0", stem);
}

uint64_t ft_undo_checksum(const struct ft_segment_header *header, const void *entry,
                          uint64_t length)
{
    const size_t skipped = offsetof(struct ft_undo, offset);

    /* Mixing in the commit keeps an entry left from an earlier one from passing. */
    return ft_stored_hash((const char *)entry + skipped,
                          sizeof(struct ft_undo) - skipped + length) ^
           header->epoch ^ header->commit.number;
}

int ft_undo_read(int fd, const char *path, const struct ft_segment_header *header,
                 uint64_t position, struct ft_undo *undo, bool checked, struct ft_error *error)
{
    size_t wanted = sizeof *undo;
    ssize_t count = ft_io_read(fd, undo, wanted, position);
    bool plausible = count == (ssize_t)wanted && undo->length > 0 &&
                     undo->length <= FT_UNDO_LONGEST && undo->offset < header->commit.length &&
                     undo->length <= header->commit.length - undo->offset && undo->is_zeros <= 1 &&
                     position + sizeof *undo + ft_undo_stored(undo) <= header->end;

    if (plausible && checked) {
        wanted = ft_undo_stored(undo);
        count = ft_io_read(fd, undo + 1, wanted, position + sizeof *undo);
    }
    if (count < 0)
        return ft_error_set(error, errno, "cannot read %s", path);
    if (count < (ssize_t)wanted)
        return ft_error_set(error, 0, "%s is truncated", path);
    if (!plausible ||
        (checked && undo->checksum != ft_undo_checksum(header, undo, ft_undo_stored(undo))))
        return ft_error_set(error, 0, "%s is corrupt at byte %lu", path, position);
    return 0;
}

/* How far a file's modification time may be from that of its last write. A server stamps a write
 * when it arrives, and by its own clock. */
static int64_t stamp_leeway(int fd)
{
    return ft_shared_disk_is_local(fd) ? 0 : 120 * FT_SECOND;
}

/* As by `cp -p` or rsync, which give it the time of the file that they copy. Before format 3,
 * `touched` could be much later than the last write. */
static bool was_overwritten_with_older(const struct ft_segment_header *header,
                                       const struct stat *status, int fd)
{
    int64_t early = header->touched - FT_SECOND - ft_nanoseconds(status->st_mtim);
    bool is_changed_since =
        ft_nanoseconds(status->st_ctim) > header->touched + (header->writing ? FT_SECOND : 0);

    return header->stored.format >= 3 && early > 0 && is_changed_since && early > stamp_leeway(fd);
}

bool ft_segment_file_changed(const struct ft_segment_header *header, int fd)
{
    struct stat status;
    int64_t late;

    if (!header->touched)
        return false;
    if (ft_sys_fstat(fd, &status) < 0)
        return true;
    if (!header->writing && header->size != FT_SIZE_UNKNOWN &&
        (uint64_t)status.st_size != header->size)
        return true;
    late = ft_nanoseconds(status.st_mtim) - header->touched - (header->writing ? FT_SECOND : 0);
    return (late > 0 && late > stamp_leeway(fd)) || was_overwritten_with_older(header, &status, fd);
}
