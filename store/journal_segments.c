/* A journal's segments: making, loading and removing them. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/changes.h"
#include "store/invariants.h"

/* Stands for a descriptor that is closed for now. It counts as in use, and no file has it. */
#define RESTING INT_MAX

static void rest(int *fd)
{
    if (*fd >= 0 && *fd != RESTING) {
        ft_io_close(fd);
        *fd = RESTING;
    }
}

void ft_journal_rest(struct ft_journal *journal)
{
    if (!journal->current)
        return;
    EACH_SEGMENT (segment, journal)
        rest(&segment->fd);
}

void ft_journal_wake(struct ft_journal *journal)
{
    struct ft_error ignored;
    char path[PATH_MAX];
    int fd;

    EACH_SEGMENT (segment, journal)
        if (segment->fd == RESTING &&
            ft_segment_path(path, journal->stem, (int)(segment - journal->segments), &ignored) ==
                0 &&
            (fd = ft_sys_open(path, O_RDWR | O_NOFOLLOW, 0)) >= 0)
            segment->fd = fd;
}

bool ft_journal_is_stored(const struct ft_journal *journal)
{
    struct ft_error ignored;
    char path[PATH_MAX];
    struct stat status;

    if (journal->current->fd != RESTING)
        return ft_sys_fstat(journal->current->fd, &status) < 0 || status.st_nlink;
    return ft_segment_path(path, journal->stem, (int)(journal->current - journal->segments),
                           &ignored) < 0 ||
           ft_sys_lstat(path, &status) == 0 || errno != ENOENT;
}

int ft_journal_write_header(struct ft_journal_segment *segment)
{
    FT_INVARIANT("store 2", ft_invariant_is_written(segment));
    ft_segment_seal(&segment->header);
    return ft_io_write(segment->fd, &segment->header, HEADER_SIZE, 0);
}

void ft_journal_stamp(const struct ft_journal *journal, struct ft_segment_header *header,
                      bool writing)
{
    header->touched = ft_wall_time();
    header->size = journal->size;
    header->writing = writing;
}

int ft_journal_write_failure(const struct ft_journal *journal, struct ft_error *error)
{
    return ft_error_set(error, errno, "cannot write the journal %s", journal->stem);
}

bool ft_journal_cut(struct ft_journal_segment *segment, uint64_t length)
{
    ft_window_close(&segment->window);
    if (ft_sys_ftruncate(segment->fd, (off_t)length) < 0)
        return false;
    segment->allocated = length;
    return true;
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
    segment->header.end = HEADER_SIZE;
    if (ft_journal_write_header(segment) == 0)
        ft_journal_cut(segment, HEADER_SIZE);
    else if (!ft_journal_cut(segment, 0))
        unlink_segment(journal->stem, (int)(segment - journal->segments));
    segment->allocated = HEADER_SIZE;
}

void ft_journal_retire(struct ft_journal *journal, struct ft_journal_segment *segment)
{
    if (segment->is_shared) {
        segment->header.fault = FT_FAULT_RETIRED;
        ft_journal_write_header(segment);
    } else {
        set_fault(journal, segment, FT_FAULT_RETIRED);
    }
    segment->is_shared = false;
    ft_window_close(&segment->window);
    unlink_segment(journal->stem, (int)(segment - journal->segments));
    ft_io_close(&segment->fd);
    ft_blockset_free(&segment->saved);
}

bool ft_journal_retire_older(struct ft_journal *journal)
{
    bool any = false;

    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && segment != journal->current) {
            ft_journal_retire(journal, segment);
            any = true;
        }
    return any;
}

void ft_journal_drop(struct ft_journal *journal, enum ft_fault fault)
{
    enum ft_fault before = journal->current->header.fault;
    bool outlasts = ft_fault_cure(before) != FT_CURE_COMMIT && ft_fault_cure(fault) != FT_CURE_NONE;

    ft_journal_wake(journal);
    ft_journal_retire_older(journal);
    set_fault(journal, journal->current, outlasts ? before : fault);
}

uint64_t ft_journal_bytes(struct ft_journal *journal)
{
    uint64_t total = 0;

    EACH_SEGMENT (segment, journal)
        if (journal->current && segment->fd >= 0)
            total += segment->allocated - HEADER_SIZE;
    return total;
}

void ft_journal_trim(struct ft_journal *journal)
{
    struct ft_journal_segment *segment = journal->current;

    ft_journal_wake(journal);
    if (segment->allocated > segment->header.end)
        ft_journal_cut(segment, segment->header.end);
}

int ft_journal_create_segment(struct ft_journal *journal, struct ft_journal_segment *segment,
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

    *journal = (struct ft_journal){.stem = strdup(stem), .data_fd = data_fd, .options = options};
    EACH_SEGMENT (segment, journal)
        segment->fd = -1;
    if (!journal->stem || ft_sys_fstat(data_fd, &status) < 0)
        return ft_error_set(error, errno, "cannot start the journal %s", stem);
    journal->size = status.st_size;
    return 0;
}

/* The stored segments of a series that is being given up. */
struct abandoned {
    struct ft_journal_segment segments[FT_SEGMENTS];
    bool is_stored[FT_SEGMENTS];
};

static void abandon(struct abandoned *old, const char *stem)
{
    char path[PATH_MAX];
    struct ft_error error;

    if (ft_path_format(path, &error, "%s.changes", stem) == 0)
        ft_sys_unlink(path);
    for (int index = 0; index < FT_SEGMENTS; index++) {
        struct ft_journal_segment *segment = &old->segments[index];

        *segment = (struct ft_journal_segment){.fd = -1};
        if (ft_segment_path(path, stem, index, &error) == 0)
            segment->fd = ft_segment_open(path, O_RDWR, &segment->header, &error);
        old->is_stored[index] = segment->fd >= 0 || error.code != ENOENT;
    }
}

/* Its readers must learn that nobody maintains it. */
static void remove_abandoned(struct abandoned *old, const char *stem)
{
    for (int index = 0; index < FT_SEGMENTS; index++) {
        struct ft_journal_segment *segment = &old->segments[index];

        if (old->is_stored[index])
            unlink_segment(stem, index);
        segment->header.fault = FT_FAULT_RETIRED;
        if (segment->fd >= 0)
            ft_journal_write_header(segment);
        ft_io_close(&segment->fd);
    }
}

void ft_journal_remove(const char *stem)
{
    struct abandoned old;

    abandon(&old, stem);
    remove_abandoned(&old, stem);
}

static int64_t time_of_last_write(int fd)
{
    struct stat status;

    return ft_sys_fstat(fd, &status) == 0 && status.st_mtim.tv_sec > 0
               ? ft_nanoseconds(status.st_mtim)
               : ft_wall_time();
}

/* The old series goes only once the new one is there, so a kill never finds the file with none. But
 * a durable one must not come back after a power cut, and the new segment's sync sees to that. */
int ft_journal_begin(struct ft_journal *journal, const char *stem, int data_fd,
                     struct ft_journal_options options, uint64_t epoch, enum ft_fault fault,
                     struct ft_error *error)
{
    int result = prepare(journal, stem, data_fd, options, error);
    struct abandoned old;

    if (options.durable)
        ft_journal_remove(stem);
    abandon(&old, stem);
    if (result == 0) {
        struct ft_segment_header header = {
            .epoch = epoch,
            .commit = {.number = 1, .length = journal->size, .time = ft_wall_time()},
            .end = HEADER_SIZE,
            .touched = options.stamped ? time_of_last_write(data_fd) : 0,
            .size = journal->size,
            .fault = fault,
        };

        result = ft_journal_create_segment(journal, journal->segments, header, error);
    }
    if (result == 0)
        old.is_stored[0] = false; /* the new segment has its name */
    else
        ft_journal_close(journal);
    remove_abandoned(&old, stem);
    return result;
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
    for (uint64_t at = HEADER_SIZE; at < segment->header.end;
         at += sizeof undo + ft_undo_stored(&undo)) {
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

void ft_journal_close(struct ft_journal *journal)
{
    EACH_SEGMENT (segment, journal) {
        ft_window_close(&segment->window);
        ft_io_close(&segment->fd);
        ft_blockset_free(&segment->saved);
    }

    free(journal->stem);
    journal->stem = NULL;
    journal->current = NULL;
}
