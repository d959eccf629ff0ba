#include "store/copy.h"

#include <errno.h>
#include <stdlib.h>

#include "common/io.h"
#include "common/sys.h"

static int write_failure(const char *path, struct ft_error *error)
{
    return ft_error_set(error, errno, "cannot write %s", path);
}

static int ask(const struct ft_guard *guard, bool changes, struct ft_error *error)
{
    return !guard || guard->allows(guard->context, changes)
               ? 0
               : ft_error_set(error, ECANCELED, "another process has opened it");
}

static int write_chunk(int fd, const char *buffer, struct ft_range range,
                       struct ft_writeback *writeback)
{
    if (ft_io_write(fd, buffer, range.end - range.start, range.start) < 0)
        return -1;
    ft_io_write_back(fd, writeback, range.end - range.start, range.end);
    return 0;
}

static int save_blocks(struct ft_blockset *blocks, uint64_t length, struct ft_journal *journal,
                       const struct ft_guard *guard, struct ft_error *error)
{
    enum { READS_AHEAD = 64 };
    struct ft_range run = {0};
    struct ft_range ahead = {0};
    bool more = true;

    /* The old bytes are scattered and seldom cached, so the disk gets several reads at once. */
    for (int lead = 0; ft_blockset_next(blocks, FT_UNDO_LONGEST, &run); lead--) {
        for (; more && lead < READS_AHEAD; lead++) {
            more = ft_blockset_next(blocks, FT_UNDO_LONGEST, &ahead) && ahead.start < journal->size;
            if (more)
                posix_fadvise(journal->data_fd, (off_t)ahead.start,
                              (off_t)(ahead.end - ahead.start), POSIX_FADV_WILLNEED);
        }
        if (ask(guard, false, error) < 0 || ft_journal_save(journal, run, error) < 0)
            return -1;
    }
    if (ft_journal_save(journal, (struct ft_range){length, UINT64_MAX}, error) < 0)
        return -1;
    return journal->options.durable ? ft_journal_sync(journal, error) : 0;
}

int ft_copy_blocks(struct ft_view *view, struct ft_blockset *blocks, struct ft_journal *journal,
                   const struct ft_guard *guard, const char *path, struct ft_error *error)
{
    struct ft_writeback writeback = {.never_waits = guard};
    struct ft_range run = {0};
    uint64_t old_size = journal->size;
    int fd = journal->data_fd;
    char *buffer = malloc(FT_VIEW_CHUNK);
    int result = buffer ? save_blocks(blocks, view->length, journal, guard, error)
                        : write_failure(path, error);

    while (result == 0 && ft_blockset_next(blocks, FT_VIEW_CHUNK, &run) &&
           run.start < view->length) {
        struct ft_range range = {run.start, ft_min(run.end, view->length)};
        int hole = ft_view_read(view, buffer, range, error);

        if (hole < 0 || ask(guard, true, error) < 0) {
            result = -1;
            break;
        }
        if (!(hole && range.start >= old_size) && write_chunk(fd, buffer, range, &writeback))
            result = write_failure(path, error);
        ft_journal_changed(journal, journal->size);
    }
    free(buffer);
    if (result < 0 || ask(guard, true, error) < 0)
        return -1;
    if (ft_sys_ftruncate(fd, (off_t)view->length) < 0 ||
        (journal->options.durable && ft_sys_fsync(fd) < 0))
        return write_failure(path, error);
    ft_journal_changed(journal, view->length);
    return 0;
}
