/* What makes a journal give back its commit. Test builds check each where it could break.
 *
 *  1. In a segment without a fault, every block below the commit's length that has changed since
 *     the commit has an undo entry with its bytes as of the commit.
 *  2. An entry is written, and then counted in the header's `end`, before its blocks change. So
 *     anything past `end` is a torn tail, and a bad entry before `end` is corruption.
 *  3. No block is in two entries of one segment.
 *  4. The segment with the highest commit number is current. A commit is one header write.
 *  5. A reader pins a segment with a shared flock. A commit reuses only an unpinned segment.
 *  6. A segment that cannot be kept to (1) gets a fault before the block changes.
 *
 * A parallel file's shards keep (1), (2) and (6) together, to the byte, and instead of the rest:
 *
 *  7. A rank marks a commit only once all have reached it, and before it writes again. So the
 *     highest number in any shard is the file's last commit.
 *  8. While a reader has pinned the record's segment, a commit keeps the older entries.
 *
 * The checks make their own system calls, so that they are not among those that tests fail. */
#pragma once

#include <errno.h>
#include <sys/file.h>

#include "common/sys.h"
#include "store/journal_parts.h"

static inline bool ft_invariant_covers(struct ft_journal *journal, struct ft_range range)
{
    struct ft_range absent;

    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && !segment->header.fault &&
            ft_blockset_next_absent(
                &segment->saved,
                (struct ft_range){range.start, ft_min(range.end, segment->header.commit.length)},
                &absent))
            return false;
    return true;
}

static inline bool ft_invariant_is_written(const struct ft_journal_segment *segment)
{
    return segment->header.end == HEADER_SIZE ||
           (uint64_t)ft_sys_lseek(segment->fd, 0, SEEK_END) >= segment->header.end;
}

static inline bool ft_invariant_is_unsaved(const struct ft_journal_segment *segment,
                                           struct ft_range run)
{
    struct ft_range absent;

    return ft_blockset_next_absent(&segment->saved, run, &absent) && absent.start == run.start &&
           absent.end == run.end;
}

static inline bool ft_invariant_current_is_newest(struct ft_journal *journal)
{
    EACH_SEGMENT (segment, journal)
        if (segment->fd >= 0 && segment != journal->current &&
            segment->header.commit.number >= journal->current->header.commit.number)
            return false;
    return true;
}

static inline bool ft_invariant_is_unpinned(const struct ft_journal_segment *segment)
{
    return segment->header.fault || flock(segment->fd, LOCK_EX | LOCK_NB) == 0 ||
           errno != EWOULDBLOCK;
}
