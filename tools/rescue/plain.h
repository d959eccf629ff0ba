/* Copying a file that has no journal. */
#pragma once

#include <sys/stat.h>

#include "tools/support/whole.h"

struct ft_plain {
    char temporary[PATH_MAX]; /* whole and synced, for ft_publish */
    char digest[FT_DIGEST_SIZE];
};

/* Writes VIEW to a temporary file beside NAME, with the mode and time of the one that it is LIKE.
 */
int ft_plain_stage(struct ft_plain *copy, struct ft_view *view, const struct stat *like,
                   const char *name, struct ft_error *error);

/* FD's bytes, with no flag cleared. It needs no closing. */
static inline struct ft_view ft_plain_view(int fd, const struct stat *status)
{
    return (struct ft_view){.data_fd = fd, .segment_fd = -1, .length = status->st_size};
}
