#include "shim/files/change.h"

#include <errno.h>
#include <string.h>

#include "common/sys.h"
#include "shim/files/budget.h"
#include "shim/files/headroom.h"
#include "shim/files/track.h"
#include "shim/lookup/libc.h"
#include "shim/signal/shortage.h"
#include "store/formats/table.h"

ssize_t ft_change_perform(const struct ft_change *change)
{
    /* Another tool may be watching these. */
    if (!change->length)
        return FT_LIBC(ftruncate)(change->fd, change->offset);
    if (change->at_position)
        return FT_LIBC(write)(change->fd, change->bytes, change->length);
    return FT_LIBC(pwrite)(change->fd, change->bytes, change->length, change->offset);
}

/* A flush that the program did not ask for must neither raise SIGXFSZ nor cost any file its
 * journal. */
static ssize_t attempt(const struct ft_change *change, uint64_t end)
{

    ssize_t result;

    if (ft_thread_duty.is_flushing && end > ft_headroom_largest_file()) {
        errno = EFBIG;
        return -1;
    }
    while ((result = ft_change_perform(change)) < 0 && !ft_thread_duty.is_flushing &&
           (errno == ENOSPC || errno == EDQUOT)) {
        int cause = errno;
        bool freed =
            ft_budget_give_way(ft_shortage_disk(change->fd)) || ft_shortage_relieve(change->fd);

        errno = cause;
        if (!freed)
            break;
    }
    return result;
}

static ssize_t apply(struct ft_file *file, const struct ft_change *change, uint64_t start)
{
    uint64_t size = file->journal.size;
    bool written = file->journal.written || start + change->length > size;
    int saved = errno;
    ssize_t result;

    ft_track_save(file,
                  (struct ft_range){start, change->length ? start + change->length : UINT64_MAX});
    result = attempt(change, start + change->length);
    if (result < 0)
        saved = errno;
    else
        size = change->length ? ft_max(size, start + result) : start;
    if (file->journal.current && (ft_thread_duty.in_file_flush || ft_thread_duty.is_flushing))
        ft_journal_changed_in_series(&file->journal, size);
    else if (file->journal.current)
        ft_journal_changed(&file->journal, size);
    ft_file_settle(file);
    /* Marking the file as open or closed is nothing to commit. */
    if (result > 0 && result <= FT_LONGEST_MARK &&
        ft_format_with_signature(change->bytes, change->length))
        file->journal.written = written;
    errno = saved;
    return result;
}

ssize_t ft_change_file(struct ft_file *file, const struct ft_change *change)
{
    uint64_t start = change->at_position ? ft_sys_lseek(change->fd, 0, SEEK_CUR) : change->offset;
    bool queued = ft_thread_duty.is_flushing && file->backlog.first;
    ssize_t result;
    int cause;

    if (file->sealed)
        return (ssize_t)change->length;
    result = queued ? -1 : apply(file, change, start);
    /* A library that keeps what it could not write must find the position where it left it. */
    if (ft_thread_duty.is_flushing && file->library_keeps_failed_writes &&
        result != (ssize_t)change->length) {
        ft_sys_lseek(change->fd, (off_t)start, SEEK_SET);
        errno = ENOSPC;
        return -1;
    }
    if (result >= 0)
        ft_backlog_overtake(&file->backlog, start, change->bytes, result);
    if (result >= 0 || (!queued && errno == EINTR))
        return result;
    cause = queued ? ENOSPC : errno;
    if (ft_thread_duty.is_flushing &&
        ft_backlog_add(&file->backlog, start, change->bytes, change->length)) {
        if (change->at_position)
            ft_sys_lseek(change->fd, (off_t)change->length, SEEK_CUR);
        return (ssize_t)change->length;
    }
    /* HDF5 can report the next flush as a success, with this write still missing. */
    ft_file_fault(file, FT_FAULT_WRITE_FAILED);
    errno = cause;
    return -1;
}

int ft_change_catch_up(struct ft_file *file)
{
    for (; file->backlog.first && !file->sealed; ft_backlog_remove_first(&file->backlog)) {
        const struct ft_deferred *next = file->backlog.first;
        size_t done = 0;

        do {
            struct ft_change change = {file->fd, next->bytes + done, next->length - done,
                                       (off_t)(next->offset + done), false};
            ssize_t count = apply(file, &change, change.offset);

            if (count < 0 && errno != EINTR)
                return -1;
            done += count < 0 ? 0 : count;
        } while (done < next->length);
    }
    return 0;
}
