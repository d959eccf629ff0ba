#include "store/rollback.h"

#include <errno.h>

#include "common/io.h"
#include "common/sys.h"
#include "store/copy.h"

bool ft_rollback_left_it(const char *undone, uint64_t epoch, int fd)
{
    struct ft_segment_header ours;
    struct ft_error absent;

    return ft_segment_find(undone, FT_VIEW_LATEST, &ours, &absent) >= 0 && ours.epoch == epoch &&
           !ft_segment_file_changed(&ours, fd);
}

static int open_undone(struct ft_journal *journal, const struct ft_view *view, const char *undone,
                       bool durable, struct ft_error *error)
{
    struct ft_journal_options options = {.limit = UINT64_MAX, .durable = durable, .stamped = true};

    if (ft_journal_resume(journal, undone, view->data_fd, options, error) == 0)
        return 0;
    if (error->code != ENOENT || ft_io_make_parents(undone, true, error) < 0)
        return -1;
    /* The entries describe the file as it is on disk only once it is on disk. */
    if (durable && ft_sys_fsync(view->data_fd) < 0)
        return ft_error_set(error, errno, "cannot sync the file");
    return ft_journal_begin(journal, undone, view->data_fd, options, view->header.epoch,
                            FT_FAULT_NONE, error);
}

int ft_rollback(struct ft_view *view, const char *undone, const char *path, bool durable,
                const struct ft_guard *guard, struct ft_error *error)
{
    struct ft_blockset blocks = {0};
    struct ft_journal journal;
    int result;

    if ((view->merge && ft_merge_fence(view->merge, error) < 0) ||
        open_undone(&journal, view, undone, durable, error) < 0)
        return -1;
    if (ft_view_differences(view, &blocks) < 0)
        result = ft_error_set(error, ENOMEM, "cannot roll back %s", path);
    else
        result = ft_copy_blocks(view, &blocks, &journal, guard, path, error);
    if (result == 0) {
        journal.options.durable = false; /* the series of writes has ended */
        ft_journal_changed(&journal, view->length);
    }
    ft_blockset_free(&blocks);
    ft_journal_close(&journal);
    return result;
}
