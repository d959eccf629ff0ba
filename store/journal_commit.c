/* Commits. */
#include "common/io.h"
#include "common/sys.h"
#include "store/changes.h"
#include "store/invariants.h"

/* On success the caller holds the segment's lock. Where there are no locks there are no pins, and
 * a reader finds out from the header that its commit has gone. */
static bool claim(const struct ft_journal_segment *segment)
{
    return ft_sys_flock(segment->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool ft_journal_is_pinned(struct ft_journal *journal)
{
    ft_journal_wake(journal);
    if (!claim(journal->current))
        return true;
    ft_sys_flock(journal->current->fd, LOCK_UN);
    return false;
}

struct ft_journal_segment *ft_journal_programs_commit(struct ft_journal *journal)
{
    struct ft_journal_segment *found = NULL;

    EACH_SEGMENT (segment, journal) {
        const struct ft_segment_header *header = &segment->header;

        if (segment->fd >= 0 && !header->fault && header->commit.author == FT_AUTHOR_PROGRAM &&
            (!found || header->commit.number > found->header.commit.number))
            found = segment;
    }
    return found;
}

void ft_journal_drop_older(struct ft_journal *journal)
{
    ft_journal_wake(journal);
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && segment != journal->current && segment != journal->spared &&
            claim(segment))
            ft_journal_retire(journal, segment);
}

static int commit_in_place(struct ft_journal *journal, struct ft_segment_header header,
                           struct ft_error *error)
{
    struct ft_journal_segment *segment = journal->current;
    struct ft_segment_header previous = segment->header;
    bool durable = journal->options.durable;
    int result = 0;

    FT_INVARIANT("store 5", ft_invariant_is_unpinned(segment));
    segment->header = header;
    if (ft_journal_write_header(segment) < 0 || (durable && ft_sys_fsync(segment->fd) < 0)) {
        result = ft_journal_write_failure(journal, error);
        segment->header = previous;
    }
    ft_sys_flock(segment->fd, LOCK_UN);
    if (result < 0)
        return -1;
    ft_blockset_clear(&segment->saved);
    /* Pages that the next step will fill again are cheaper kept than freed. */
    if (segment->allocated > HEADER_SIZE && (durable || (header.commit.flags & FT_COMMIT_CLOSED) ||
                                             segment->allocated > 4 * previous.end + SPACE_STEP))
        ft_journal_cut(segment, HEADER_SIZE);
    else
        ft_window_widen(&segment->window, segment->fd, previous.end);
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
    ft_journal_retire(journal, oldest);
    return oldest;
}

static bool cured_by(enum ft_fault fault, uint32_t flags)
{
    return ft_fault_cure(fault) == FT_CURE_COMMIT ||
           (ft_fault_cure(fault) == FT_CURE_CLOSE && (flags & FT_COMMIT_CLOSED));
}

/* There is a change map only once a mirror has asked for one. */
static bool note_changes(struct ft_journal *journal, uint64_t commit)
{
    struct ft_error ignored;
    int fd = ft_changes_open(journal->stem, O_RDWR, &ignored);
    bool is_noted = fd >= 0 && ft_changes_mark(fd, &journal->current->saved, commit) == 0;

    ft_io_close(&fd);
    return is_noted;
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
    ft_journal_wake(journal);
    commit.number = commit.number ? commit.number : header.commit.number + 1;
    commit.time = commit.time ? commit.time : ft_wall_time();
    commit.length = journal->size;
    header.commit = commit;
    header.end = HEADER_SIZE;
    header.fault = FT_FAULT_NONE;
    if (!journal->options.durable && header.writing)
        ft_journal_stamp(journal, &header, false);
    if (!journal->options.durable)
        stamp_closed(&header, journal->data_fd);
    if (!journal->options.mapped || journal->unmapped || ft_fault_cure(fault) != FT_CURE_COMMIT ||
        !note_changes(journal, commit.number))
        header.changes_since = commit.number;
    ft_journal_drop_older(journal);
    if (fault ||
        (!(commit.flags & FT_COMMIT_FINAL) && current != journal->spared && claim(current)))
        result = commit_in_place(journal, header, error);
    else
        result = ft_journal_create_segment(journal, free_segment(journal), header, error);
    if (result == 0)
        journal->written = journal->unmapped = false;
    FT_INVARIANT("store 4", ft_invariant_current_is_newest(journal));
    return result;
}

int ft_journal_flag(struct ft_journal *journal, uint32_t flags, struct ft_error *error)
{
    struct ft_segment_header *header = &journal->current->header;

    ft_journal_wake(journal);
    header->commit.flags = flags;
    if (!journal->options.stamped)
        header->touched = 0;
    stamp_closed(header, journal->data_fd);
    return ft_journal_write_header(journal->current) < 0 ? ft_journal_write_failure(journal, error)
                                                         : 0;
}
