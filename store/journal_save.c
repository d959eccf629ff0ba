/* Saving old bytes before they change. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/io.h"
#include "common/sys.h"
#include "store/invariants.h"

static enum ft_fault make_room(struct ft_journal *journal, struct ft_journal_segment *segment,
                               uint64_t end)
{
    uint64_t total = end;

    if (end <= segment->allocated)
        return FT_FAULT_NONE;
    EACH_SEGMENT (other, journal)
        if (other->fd >= 0 && other != segment)
            total += other->allocated;
    if (total > journal->options.limit)
        return FT_FAULT_LIMIT;
    if (journal->options.may_grow && !journal->options.may_grow(journal, end - segment->allocated))
        return FT_FAULT_BUDGET;
    segment->allocated = end;
    return FT_FAULT_NONE;
}

/* Makes the entry at ENTRY, from a read of COUNT bytes. */
static bool compose(const struct ft_journal *journal, const struct ft_segment_header *header,
                    struct ft_undo *undo, char *entry, uint64_t count)
{
    errno = EIO;
    if (ft_io_read(journal->data_fd, entry + sizeof *undo, count, undo->offset) <
        (ssize_t)undo->length)
        return false;
    undo->is_zeros = ft_are_zeros(entry + sizeof *undo, undo->length);
    memcpy(entry, undo, sizeof *undo);
    undo->checksum = ft_undo_checksum(header, entry, ft_undo_stored(undo));
    memcpy(entry, undo, sizeof *undo);
    return true;
}

/* Whole blocks are read to a block boundary, in case the file is open with O_DIRECT. */
static bool write_through_buffer(const struct ft_journal *journal,
                                 const struct ft_journal_segment *segment, struct ft_undo *undo,
                                 uint64_t count)
{
    static char *_Atomic spare;
    char *buffer = atomic_exchange(&spare, NULL);
    bool written;

    if (!buffer)
        buffer = aligned_alloc(FT_BLOCK, FT_BLOCK + FT_UNDO_LONGEST);
    if (!buffer)
        return false;
    written = compose(journal, &segment->header, undo, buffer + FT_BLOCK - sizeof *undo, count) &&
              ft_io_write(segment->fd, buffer + FT_BLOCK - sizeof *undo,
                          sizeof *undo + ft_undo_stored(undo), segment->header.end) == 0;
    free(atomic_exchange(&spare, buffer));
    return written;
}

static enum ft_fault append_entry(struct ft_journal *journal, struct ft_journal_segment *segment,
                                  struct ft_range run)
{
    struct ft_segment_header *header = &segment->header;
    struct ft_undo undo = {.offset = run.start,
                           .length =
                               (uint32_t)(ft_min(run.end, header->commit.length) - run.start)};
    uint64_t end = header->end + sizeof undo + undo.length;
    uint64_t allocated = segment->allocated;
    enum ft_fault fault = make_room(journal, segment, end);
    bool is_in_window;

    FT_INVARIANT("store 3", ft_invariant_is_unsaved(segment, run));
    if (fault)
        return fault;
    is_in_window =
        end <= segment->window.length &&
        compose(journal, header, &undo, segment->window.bytes + header->end, undo.length);
    if (!(is_in_window || write_through_buffer(journal, segment, &undo, run.end - run.start)) ||
        ft_blockset_add(&segment->saved, run) < 0)
        return FT_FAULT_JOURNAL_IO;
    header->end += sizeof undo + ft_undo_stored(&undo);
    if (undo.is_zeros && end > allocated) /* the room was not needed after all */
        segment->allocated = ft_max(allocated, header->end);
    ft_progress += undo.length;
    return FT_FAULT_NONE;
}

static enum ft_fault save_into(struct ft_journal *journal, struct ft_journal_segment *segment,
                               struct ft_range range, bool has_new_stamp)
{
    uint64_t end_before = segment->header.end;
    struct ft_range run;

    range.end = ft_min(range.end, segment->header.commit.length);
    if (range.start < range.end && range.end - range.start > journal->options.limit)
        return FT_FAULT_LIMIT;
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
    if (journal->options.durable || (segment->header.end == end_before && !has_new_stamp))
        return FT_FAULT_NONE;
    return ft_journal_write_header(segment) < 0 ? FT_FAULT_JOURNAL_IO : FT_FAULT_NONE;
}

/* A reader allows a write that is under way a second, so a recent stamp serves for the next too. */
static bool needs_stamp(const struct ft_journal *journal)
{
    const struct ft_segment_header *header = &journal->current->header;
    uint64_t age = ft_wall_time() - header->touched;

    return journal->options.stamped && (!header->writing || age > FT_SECOND / 10);
}

static int save_durably(struct ft_journal *journal, struct ft_range range, struct ft_error *error)
{
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && !segment->header.fault && save_into(journal, segment, range, false))
            return ft_journal_write_failure(journal, error);
    FT_INVARIANT("store 1", ft_invariant_covers(journal, range));
    return 0;
}

int ft_journal_save(struct ft_journal *journal, struct ft_range range, struct ft_error *error)
{
    struct ft_journal_segment *current = journal->current;
    enum ft_fault fault = FT_FAULT_NONE;
    bool stamps = needs_stamp(journal);

    ft_journal_wake(journal);
    journal->written = true;
    if (journal->options.durable)
        return save_durably(journal, range, error);
    if (stamps)
        ft_journal_stamp(journal, &journal->current->header, true);
    if (current->header.commit.flags && ft_journal_flag(journal, 0, error) < 0)
        fault = FT_FAULT_JOURNAL_IO;
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && segment != current && save_into(journal, segment, range, false))
            ft_journal_retire(journal, segment);
    if (!fault && !current->header.fault) {
        fault = save_into(journal, current, range, stamps);
        if (fault && ft_journal_retire_older(journal))
            fault = save_into(journal, current, range, stamps);
    }
    if (current->header.fault == FT_FAULT_RECREATED && journal->options.stamped)
        ft_journal_write_header(current);
    if (fault) {
        ft_error_set(error, fault == FT_FAULT_JOURNAL_IO ? errno : 0, "%s",
                     ft_fault_explain(fault));
        ft_journal_drop(journal, fault);
    }
    range.end = ft_min(range.end, current->header.commit.length);
    if (current->header.fault && journal->options.mapped &&
        ft_blockset_add(&current->saved, range) < 0)
        journal->unmapped = true;
    FT_INVARIANT("store 1", ft_invariant_covers(journal, range));
    FT_INVARIANT("store 6", !fault || current->header.fault);
    return fault ? -1 : 0;
}

int ft_journal_sync(struct ft_journal *journal, struct ft_error *error)
{
    if (journal->options.stamped)
        ft_journal_stamp(journal, &journal->current->header, true);
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 &&
            (ft_sys_fsync(segment->fd) < 0 || ft_journal_write_header(segment) < 0 ||
             ft_sys_fsync(segment->fd) < 0))
            return ft_journal_write_failure(journal, error);
    return 0;
}

/* With a fault, the stamp before the change may not have been written. */
void ft_journal_changed_in_series(struct ft_journal *journal, uint64_t size)
{
    if (journal->current->header.fault)
        ft_journal_changed(journal, size);
    else
        journal->size = size;
}

void ft_journal_changed(struct ft_journal *journal, uint64_t size)
{
    journal->size = size;
    if (!journal->options.stamped)
        return;
    ft_journal_wake(journal);
    /* A durable journal's owner makes one long series of writes, with no save between them. */
    ft_journal_stamp(journal, &journal->current->header, journal->options.durable);
    ft_journal_write_header(journal->current);
}
