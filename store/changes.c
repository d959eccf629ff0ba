#include "store/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "common/base.h"
#include "common/io.h"
#include "common/path.h"

enum { BATCH = 2048 };

int ft_changes_open(const char *stem, int flags, struct ft_error *error)
{
    char path[PATH_MAX];

    if (ft_path_format(path, error, "%s.changes", stem) < 0)
        return -1;
    return ft_io_open_own(path, flags, error);
}

int ft_changes_mark(int fd, struct ft_blockset *blocks, uint64_t commit)
{
    uint32_t marks[BATCH];
    struct ft_range run = {0};

    if (commit > UINT32_MAX)
        return -1;
    while (ft_blockset_next(blocks, BATCH * FT_BLOCK, &run)) {
        size_t count = (run.end - run.start) / FT_BLOCK;

        for (size_t i = 0; i < count; i++)
            marks[i] = (uint32_t)commit;
        if (ft_io_write(fd, marks, count * sizeof *marks, run.start / FT_BLOCK * sizeof *marks) < 0)
            return -1;
    }
    return 0;
}

int ft_changes_collect(const char *stem, uint64_t since, uint64_t length,
                       struct ft_blockset *blocks, struct ft_error *error)
{
    uint32_t marks[BATCH];
    int fd = ft_changes_open(stem, O_RDONLY, error);
    int result = fd < 0 ? -1 : 0;
    ssize_t count = 1;

    for (uint64_t first = 0; result == 0 && count > 0 && first * FT_BLOCK < length;
         first += BATCH) {
        count = ft_io_read(fd, marks, sizeof marks, first * sizeof *marks);
        if (count < 0)
            result = ft_error_set(error, errno, "cannot read %s.changes", stem);
        for (ssize_t i = 0; result == 0 && i < count / (ssize_t)sizeof *marks; i++) {
            uint64_t start = (first + i) * FT_BLOCK;

            if (marks[i] > since &&
                ft_blockset_add(blocks, (struct ft_range){start, ft_min(start + 1, length)}) < 0)
                result = ft_error_set(error, ENOMEM, "cannot read %s.changes", stem);
        }
    }
    ft_io_close(&fd);
    return result;
}
