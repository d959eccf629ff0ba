#include "store/mirror.h"

#include <errno.h>
#include <string.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/changes.h"
#include "store/copy.h"

static int keep_record(const char *stem, const struct ft_record *source, struct ft_error *error)
{
    struct ft_record record;
    int fd;

    if (ft_record_load(stem, &record, error) == 0 && strcmp(record.path, source->path) == 0)
        return 0;
    record = *source;
    record.flags |= FT_RECORD_MIRROR;
    fd = ft_record_create(stem, &record, error);
    if (fd < 0)
        return -1;
    ft_io_close(&fd);
    return 0;
}

static int open_journal(struct ft_mirror *mirror, uint64_t identity, struct ft_error *error)
{
    struct ft_journal_options options = {.limit = UINT64_MAX, .durable = true};
    struct stat status;

    if (ft_sys_fstat(mirror->data_fd, &status) < 0)
        return ft_error_set(error, errno, "cannot examine %s", mirror->data_path);
    /* A second name means that it was published, and is the user's now. */
    if (status.st_nlink > 1)
        return ft_error_set(error, 0, "%s has been published already", mirror->data_path);
    if (status.st_size > 0) {
        if (ft_journal_resume(&mirror->journal, mirror->stem, mirror->data_fd, options, error) == 0)
            return 0;
        if (error->code != ENOENT)
            return -1;
    }
    return ft_journal_begin(&mirror->journal, mirror->stem, mirror->data_fd, options, identity,
                            FT_FAULT_UNCOMMITTED, error);
}

int ft_mirror_open(struct ft_mirror *mirror, const char *stem, const struct ft_record *source,
                   struct ft_error *error)
{
    mirror->changed = false;
    if (ft_path_format(mirror->stem, error, "%s", stem) < 0 ||
        ft_path_format(mirror->data_path, error, "%s.data", stem) < 0)
        return -1;
    mirror->data_fd = ft_io_open_own(mirror->data_path, O_RDWR | O_CREAT, error);
    if (mirror->data_fd < 0)
        return -1;
    if (open_journal(mirror, source->identity, error) == 0) {
        if (keep_record(stem, source, error) == 0)
            return 0;
        ft_journal_close(&mirror->journal);
    }
    ft_io_close(&mirror->data_fd);
    return -1;
}

static int find_differences(const struct ft_mirror *mirror, const struct ft_view *view,
                            const char *source_stem, struct ft_blockset *blocks,
                            struct ft_error *error)
{
    const struct ft_segment_header *have = &mirror->journal.current->header;

    struct ft_blockset *touched = &mirror->journal.current->saved;
    struct ft_range run = {0};
    uint64_t shared = ft_min(have->commit.length, view->length);
    int result;

    if (have->fault || have->commit.number < view->header.changes_since)
        shared = 0;
    if (shared && ft_changes_collect(source_stem, have->commit.number, shared, blocks, error) < 0)
        return -1;
    result = ft_blockset_add(blocks, (struct ft_range){shared, view->length}) |
             ft_view_add_corrected(view, blocks);
    while (ft_blockset_next(touched, UINT64_MAX, &run)) /* by an update that was cut off */
        result |= ft_blockset_add(blocks, run);
    return result ? ft_error_set(error, ENOMEM, "cannot update %s", mirror->data_path) : 0;
}

int ft_mirror_stage(struct ft_mirror *mirror, struct ft_view *view, const char *source_stem,
                    struct ft_error *error)
{
    const struct ft_segment_header *have = &mirror->journal.current->header;
    struct ft_blockset blocks = {0};
    int result;

    if (have->epoch != view->header.epoch || have->commit.number > view->header.commit.number)
        return ft_error_set(error, 0, "%s mirrors another series of commits", mirror->data_path);
    mirror->staged = view->header.commit;
    mirror->staged.flags &= FT_COMMIT_CLOSED;
    mirror->changed = have->fault || have->commit.number != mirror->staged.number ||
                      have->end > sizeof *have || mirror->journal.size != view->length;
    if (!mirror->changed)
        return 0;
    result = ft_changes_open(source_stem, O_RDONLY | O_CREAT,
                             error); /* the writer keeps it from now on */
    ft_io_close(&result);
    result = find_differences(mirror, view, source_stem, &blocks, error);
    if (result == 0)
        result = ft_copy_blocks(view, &blocks, &mirror->journal, NULL, mirror->data_path, error);
    ft_blockset_free(&blocks);
    return result;
}

int ft_mirror_commit(struct ft_mirror *mirror, struct ft_error *error)
{
    const struct ft_segment_header *have = &mirror->journal.current->header;

    /* Two segments must never name one commit, and this one's view is right as it stands. */
    if (!mirror->changed || (!have->fault && have->commit.number == mirror->staged.number))
        return 0;
    return ft_journal_commit(&mirror->journal, mirror->staged, error);
}

void ft_mirror_close(struct ft_mirror *mirror)
{
    ft_journal_close(&mirror->journal);
    ft_io_close(&mirror->data_fd);
}
