#include "store/journal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "store/changes.h"
#include "store/io.h"
#include "store/path.h"

#define HEADER_SIZE sizeof(struct ft_segment_header)
#define SPACE_STEP (4 * FT_MEBIBYTE)
#define EACH_SEGMENT(segment, journal)                                                             \
    for (struct ft_journal_segment *segment = (journal)->segments;                                 \
         segment < (journal)->segments + FT_SEGMENTS; segment++)

static int write_header(struct ft_journal_segment *segment)
{
    ft_segment_seal(&segment->header);
    return ft_io_write(segment->fd, &segment->header, HEADER_SIZE, 0);
}

static int write_failure(const struct ft_journal *journal, struct ft_error *error)
{
    return ft_error_set(error, errno, "cannot write the journal %s", journal->stem);
}

static void unlink_segment(const char *stem, int index)
{
    char path[PATH_MAX];
    struct ft_error ignored;

    if (ft_segment_path(path, stem, index, &ignored) == 0)
        ft_sys_unlink(path);
}

/* Invariant 6. If the header cannot say so, an empty or missing segment is refused just as well. */
static void set_fault(struct ft_journal *journal, struct ft_journal_segment *segment,
                      enum ft_fault fault)
{
    segment->header.fault = fault;
    segment->header.end = segment->allocated = HEADER_SIZE;
    if (write_header(segment) == 0)
        ft_sys_ftruncate(segment->fd, HEADER_SIZE);
    else if (ft_sys_ftruncate(segment->fd, 0) < 0)
        unlink_segment(journal->stem, (int)(segment - journal->segments));
}

static void retire(struct ft_journal *journal, struct ft_journal_segment *segment)
{
    set_fault(journal, segment, FT_FAULT_RETIRED);
    unlink_segment(journal->stem, (int)(segment - journal->segments));
    ft_io_close(&segment->fd);
    ft_blockset_free(&segment->saved);
}

static bool retire_older(struct ft_journal *journal)
{
    bool any = false;

    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && segment != journal->current) {
            retire(journal, segment);
            any = true;
        }
    return any;
}

void ft_journal_drop(struct ft_journal *journal, enum ft_fault fault)
{
    retire_older(journal);
    set_fault(journal, journal->current, ft_max(fault, journal->current->header.fault));
}

static int create_segment(struct ft_journal *journal, struct ft_journal_segment *segment,
                          struct ft_segment_header header, struct ft_error *error)
{
    char path[PATH_MAX];

    if (ft_segment_path(path, journal->stem, (int)(segment - journal->segments), error) < 0)
        return -1;
    ft_segment_seal(&header);
    segment->fd =
        ft_io_replace(path, &header, sizeof header, 0600, journal->options.durable, error);
    if (segment->fd < 0)
        return -1;
    segment->header = header;
    segment->allocated = HEADER_SIZE;
    journal->current = segment;
    return 0;
}

static int prepare(struct ft_journal *journal, const char *stem, int data_fd,
                   struct ft_journal_options options, struct ft_error *error)
{
    struct stat status;

    *journal = (struct ft_journal){
        .stem = strdup(stem), .data_fd = data_fd, .changes_fd = -1, .options = options};
    EACH_SEGMENT (segment, journal)
        segment->fd = -1;
    if (!journal->stem || ft_sys_fstat(data_fd, &status) < 0)
        return ft_error_set(error, errno, "cannot start the journal %s", stem);
    journal->size = status.st_size;
    if (options.mapped)
        journal->changes_fd = ft_changes_open(stem, O_RDWR | O_CREAT, error);
    return options.mapped && journal->changes_fd < 0 ? -1 : 0;
}

/* Readers of an abandoned series must learn that nobody maintains it. */
static void retire_stored(const char *stem)
{
    for (int index = 0; index < FT_SEGMENTS; index++) {
        char path[PATH_MAX];
        struct ft_journal_segment segment = {.fd = -1};
        struct ft_error ignored;

        if (ft_segment_path(path, stem, index, &ignored) < 0)
            return;
        segment.fd = ft_segment_open(path, O_RDWR, &segment.header, &ignored);
        if (segment.fd < 0 && ignored.code == ENOENT)
            continue;
        segment.header.fault = FT_FAULT_RETIRED;
        if (segment.fd >= 0)
            write_header(&segment);
        ft_io_close(&segment.fd);
        ft_sys_unlink(path);
    }
}

void ft_journal_remove(const char *stem)
{
    char path[PATH_MAX];
    struct ft_error ignored;

    retire_stored(stem);
    if (ft_path_format(path, &ignored, "%s.changes", stem) == 0)
        ft_sys_unlink(path);
}

int ft_journal_begin(struct ft_journal *journal, const char *stem, int data_fd,
                     struct ft_journal_options options, uint64_t epoch, enum ft_fault fault,
                     struct ft_error *error)
{
    ft_journal_remove(stem);
    if (prepare(journal, stem, data_fd, options, error) == 0) {
        struct ft_segment_header header = {
            .epoch = epoch,
            .commit = {.number = 1, .length = journal->size, .time = ft_wall_time()},
            .end = HEADER_SIZE,
            .touched = options.stamped ? ft_wall_time() : 0,
            .size = journal->size,
            .fault = fault,
        };

        if (create_segment(journal, journal->segments, header, error) == 0)
            return 0;
    }
    ft_journal_close(journal);
    return -1;
}

static int load_segment(struct ft_journal *journal, int index, struct ft_error *error)
{
    struct ft_journal_segment *segment = &journal->segments[index];
    struct ft_undo undo;
    char path[PATH_MAX];

    if (ft_segment_path(path, journal->stem, index, error) < 0)
        return -1;
    segment->fd = ft_segment_open(path, O_RDWR, &segment->header, error);
    if (segment->fd < 0)
        return error->code == ENOENT ? 0 : -1;
    segment->allocated = segment->header.end;
    for (uint64_t at = HEADER_SIZE; at < segment->header.end; at += sizeof undo + undo.length) {
        if (ft_undo_read(segment->fd, path, &segment->header, at, &undo, false, error) < 0)
            return -1;
        if (ft_blockset_add(&segment->saved,
                            (struct ft_range){undo.offset, undo.offset + undo.length}) < 0)
            return ft_error_set(error, ENOMEM, "cannot load %s", path);
    }
    if (!journal->current || segment->header.commit.number > journal->current->header.commit.number)
        journal->current = segment;
    return 0;
}

int ft_journal_resume(struct ft_journal *journal, const char *stem, int data_fd,
                      struct ft_journal_options options, struct ft_error *error)
{
    int result = prepare(journal, stem, data_fd, options, error);

    for (int index = 0; result == 0 && index < FT_SEGMENTS; index++)
        result = load_segment(journal, index, error);
    if (result == 0 && !journal->current)
        result = ft_error_set(error, ENOENT, "cannot open %s.undo0", stem);
    if (result < 0)
        ft_journal_close(journal);
    return result;
}

/* The journal shares the program's disk, so it never takes more than it leaves free. */
static enum ft_fault make_room(struct ft_journal *journal, struct ft_journal_segment *segment,
                               uint64_t end)
{
    uint64_t total = end;
    struct statfs disk;

    if (end <= segment->allocated)
        return FT_FAULT_NONE;
    EACH_SEGMENT (other, journal)
        if (other->fd >= 0 && other != segment)
            total += other->allocated;
    if (total > journal->options.limit)
        return FT_FAULT_LIMIT;
    if (!journal->options.durable && end / SPACE_STEP != segment->allocated / SPACE_STEP &&
        ft_sys_fstatfs(segment->fd, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_bsize < total) {
        errno = ENOSPC;
        return FT_FAULT_JOURNAL_IO;
    }
    segment->allocated = end;
    return FT_FAULT_NONE;
}

static enum ft_fault write_entry(struct ft_journal *journal, struct ft_journal_segment *segment,
                                 struct ft_range run, struct ft_undo *undo)
{
    struct ft_segment_header *header = &segment->header;
    uint64_t length = ft_min(run.end, header->commit.length) - run.start;
    enum ft_fault fault = make_room(journal, segment, header->end + sizeof *undo + length);

    if (fault)
        return fault;
    errno = EIO;
    if (ft_io_read(journal->data_fd, undo + 1, run.end - run.start, run.start) < (ssize_t)length)
        return FT_FAULT_JOURNAL_IO;
    undo->offset = run.start;
    undo->length = length;
    undo->checksum = ft_undo_checksum(header, undo);
    if (ft_io_write(segment->fd, undo, sizeof *undo + length, header->end) < 0 ||
        ft_blockset_add(&segment->saved, run) < 0)
        return FT_FAULT_JOURNAL_IO;
    header->end += sizeof *undo + length;
    if (journal->options.durable)
        ft_progress += length;
    return FT_FAULT_NONE;
}

static enum ft_fault append_entry(struct ft_journal *journal, struct ft_journal_segment *segment,
                                  struct ft_range run)
{
    static char *_Atomic spare;
    char *buffer = atomic_exchange(&spare, NULL);
    enum ft_fault fault;

    /* The entry's bytes start on a block boundary, in case the file is open with O_DIRECT. */
    if (!buffer)
        buffer = aligned_alloc(FT_BLOCK, FT_BLOCK + FT_UNDO_LONGEST);
    if (!buffer)
        return FT_FAULT_JOURNAL_IO;
    fault = write_entry(journal, segment, run, (struct ft_undo *)(buffer + FT_BLOCK) - 1);
    free(atomic_exchange(&spare, buffer));
    return fault;
}

static enum ft_fault save_into(struct ft_journal *journal, struct ft_journal_segment *segment,
                               struct ft_range range)
{
    uint64_t end_before = segment->header.end;
    struct ft_range run;

    range.end = ft_min(range.end, segment->header.commit.length);
    while (range.start < range.end) {
        uint64_t stop = ft_min(range.end, range.start / FT_BLOCK * FT_BLOCK + FT_UNDO_LONGEST);

        if (ft_blockset_next_absent(&segment->saved, (struct ft_range){range.start, stop}, &run)) {
            enum ft_fault fault = append_entry(journal, segment, run);

            if (fault)
                return fault;
            stop = run.end;
        }
        range.start = stop;
    }
    if (journal->options.durable ||
        (segment->header.end == end_before && !journal->options.stamped))
        return FT_FAULT_NONE;
    return write_header(segment) < 0 ? FT_FAULT_JOURNAL_IO : FT_FAULT_NONE;
}

static void stamp(struct ft_journal *journal, bool writing)
{
    struct ft_segment_header *header = &journal->current->header;

    header->touched = ft_wall_time();
    header->size = journal->size;
    header->writing = writing;
}

static int save_durably(struct ft_journal *journal, struct ft_range range, struct ft_error *error)
{
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && !segment->header.fault && save_into(journal, segment, range))
            return write_failure(journal, error);
    return 0;
}

int ft_journal_save(struct ft_journal *journal, struct ft_range range, struct ft_error *error)
{
    struct ft_journal_segment *current = journal->current;
    enum ft_fault fault = FT_FAULT_NONE;

    journal->written = true;
    if (journal->options.durable)
        return save_durably(journal, range, error);
    if (journal->options.stamped)
        stamp(journal, true);
    if (current->header.commit.flags && ft_journal_flag(journal, 0, error) < 0)
        fault = FT_FAULT_JOURNAL_IO;
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && segment != current && save_into(journal, segment, range))
            retire(journal, segment);
    if (!fault && !current->header.fault) {
        fault = save_into(journal, current, range);
        if (fault && retire_older(journal))
            fault = save_into(journal, current, range);
    }
    if (fault) {
        ft_error_set(error, fault == FT_FAULT_LIMIT ? 0 : errno, "%s", ft_fault_explain(fault));
        ft_journal_drop(journal, fault);
    }
    range.end = ft_min(range.end, current->header.commit.length);
    if (current->header.fault && journal->options.mapped &&
        ft_blockset_add(&current->saved, range) < 0)
        journal->unmapped = true;
    return fault ? -1 : 0;
}

int ft_journal_sync(struct ft_journal *journal, struct ft_error *error)
{
    if (journal->options.stamped)
        stamp(journal, true);
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && (ft_sys_fsync(segment->fd) < 0 || write_header(segment) < 0 ||
                                 ft_sys_fsync(segment->fd) < 0))
            return write_failure(journal, error);
    return 0;
}

void ft_journal_changed(struct ft_journal *journal, uint64_t size)
{
    journal->size = size;
    if (!journal->options.stamped)
        return;
    /* A durable journal's owner makes one long series of writes, with no save between them. */
    stamp(journal, journal->options.durable);
    write_header(journal->current);
}

/* On success the caller holds the segment's lock. Where there are no locks there are no pins, and
 * a reader finds out from the header that its commit has gone. */
static bool claim(const struct ft_journal_segment *segment)
{
    return ft_sys_flock(segment->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static int commit_in_place(struct ft_journal *journal, struct ft_segment_header header,
                           struct ft_error *error)
{
    struct ft_journal_segment *segment = journal->current;
    struct ft_segment_header previous = segment->header;
    bool durable = journal->options.durable;
    int result = 0;

    segment->header = header;
    if (write_header(segment) < 0 || (durable && ft_sys_fsync(segment->fd) < 0)) {
        result = write_failure(journal, error);
        segment->header = previous;
    }
    ft_sys_flock(segment->fd, LOCK_UN);
    if (result < 0)
        return -1;
    ft_blockset_clear(&segment->saved);
    /* Pages that the next step will fill again are cheaper kept than freed. */
    if (segment->allocated > HEADER_SIZE &&
        (durable || (header.commit.flags & FT_COMMIT_CLOSED) ||
         segment->allocated > 4 * previous.end + SPACE_STEP) &&
        ft_sys_ftruncate(segment->fd, HEADER_SIZE) == 0)
        segment->allocated = HEADER_SIZE;
    return 0;
}

static struct ft_journal_segment *free_segment(struct ft_journal *journal)
{
    struct ft_journal_segment *oldest = journal->current;

    EACH_SEGMENT (segment, journal) {
        if (segment->fd < 0)
            return segment;
        if (segment->header.commit.number < oldest->header.commit.number)
            oldest = segment;
    }
    retire(journal, oldest);
    return oldest;
}

static bool cured_by(enum ft_fault fault, uint32_t flags)
{
    return fault < FT_FAULT_UNSEEN_DRIVER ||
           (fault < FT_FAULT_WRITE_FAILED && (flags & FT_COMMIT_CLOSED));
}

static void stamp_closed(struct ft_segment_header *header, int data_fd)
{
    struct stat status;

    if (!(header->commit.flags & FT_COMMIT_CLOSED) || ft_sys_fstat(data_fd, &status) < 0)
        return;
    header->touched = ft_nanoseconds(status.st_mtim);
    header->size = header->commit.length = status.st_size;
    header->writing = false;
}

int ft_journal_commit(struct ft_journal *journal, struct ft_commit commit, struct ft_error *error)
{
    struct ft_journal_segment *current = journal->current;
    struct ft_segment_header header = current->header;
    enum ft_fault fault = header.fault;
    int result;

    if (!cured_by(fault, commit.flags))
        return 0;
    commit.number = commit.number ? commit.number : header.commit.number + 1;
    commit.time = commit.time ? commit.time : ft_wall_time();
    commit.length = journal->size;
    header.commit = commit;
    header.end = HEADER_SIZE;
    header.fault = FT_FAULT_NONE;
    if (!journal->options.durable)
        stamp_closed(&header, journal->data_fd);
    if (!journal->options.mapped || journal->unmapped || fault >= FT_FAULT_UNSEEN_DRIVER ||
        ft_changes_mark(journal->changes_fd, &current->saved, commit.number) < 0)
        header.changes_since = commit.number;
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && segment != current && claim(segment))
            retire(journal, segment);
    if (fault || (!(commit.flags & FT_COMMIT_FINAL) && claim(current)))
        result = commit_in_place(journal, header, error);
    else
        result = create_segment(journal, free_segment(journal), header, error);
    if (result == 0)
        journal->written = journal->unmapped = false;
    return result;
}

int ft_journal_flag(struct ft_journal *journal, uint32_t flags, struct ft_error *error)
{
    struct ft_segment_header *header = &journal->current->header;

    header->commit.flags = flags;
    if (!journal->options.stamped)
        header->touched = 0;
    stamp_closed(header, journal->data_fd);
    return write_header(journal->current) < 0 ? write_failure(journal, error) : 0;
}

void ft_journal_close(struct ft_journal *journal)
{
    EACH_SEGMENT (segment, journal) {
        ft_io_close(&segment->fd);
        ft_blockset_free(&segment->saved);
    }
    ft_io_close(&journal->changes_fd);
    free(journal->stem);
    journal->stem = NULL;
    journal->current = NULL;
}
