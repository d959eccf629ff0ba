#include "store/gather.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "common/io.h"

struct gathering {
    struct ft_view *view;
    const char *path;
    int fd;
    uint64_t limit;
    struct ft_segment_header header;
    struct ft_undo *entry; /* with room for its bytes */
};

static int add_entry(struct gathering *gathering, struct ft_range range, struct ft_error *error)
{
    struct ft_segment_header *header = &gathering->header;
    struct ft_undo *entry = gathering->entry;
    uint64_t length = range.end - range.start;
    uint64_t size;

    if (ft_view_read(gathering->view, entry + 1, range, error) < 0)
        return -1;
    *entry = (struct ft_undo){.offset = range.start,
                              .length = length,
                              .is_zeros = ft_are_zeros((const char *)(entry + 1), length)};
    entry->checksum = ft_undo_checksum(header, entry, ft_undo_stored(entry));
    size = sizeof *entry + ft_undo_stored(entry);
    if (header->end + size > gathering->limit)
        return ft_error_set(error, EFBIG, "cannot write %s", gathering->path);
    if (ft_io_write(gathering->fd, entry, size, header->end) < 0)
        return ft_error_set(error, errno, "cannot write %s", gathering->path);
    header->end += size;
    return 0;
}

static int add_entries(struct gathering *gathering, struct ft_error *error)
{
    uint64_t length = gathering->view->length;
    struct ft_blockset blocks = {0};
    struct ft_range run = {0};
    int result = 0;

    if (!gathering->entry)
        return ft_error_set(error, ENOMEM, "cannot write %s", gathering->path);
    if (ft_view_differences(gathering->view, &blocks) < 0)
        result = ft_error_set(error, ENOMEM, "cannot write %s", gathering->path);
    while (result == 0 && ft_blockset_next(&blocks, FT_UNDO_LONGEST, &run) && run.start < length)
        result = add_entry(gathering, (struct ft_range){run.start, ft_min(run.end, length)}, error);
    ft_blockset_free(&blocks);
    return result;
}

int ft_gather_segment(struct ft_view *view, const char *path, uint64_t limit,
                      struct ft_error *error)
{
    struct gathering gathering = {.view = view,
                                  .path = path,
                                  .fd = ft_io_open_own(path, O_WRONLY | O_CREAT | O_EXCL, error),
                                  .limit = limit,
                                  .header = {.epoch = view->header.epoch,
                                             .commit = view->header.commit,
                                             .end = sizeof gathering.header},
                                  .entry = malloc(sizeof(struct ft_undo) + FT_UNDO_LONGEST)};
    int result = gathering.fd < 0 ? -1 : add_entries(&gathering, error);

    ft_segment_seal(&gathering.header);
    if (result == 0 && ft_io_write(gathering.fd, &gathering.header, sizeof gathering.header, 0) < 0)
        result = ft_error_set(error, errno, "cannot write %s", path);
    ft_io_close(&gathering.fd);
    free(gathering.entry);
    return result;
}
