/* The way by which every file gets into place. It is written under a hidden name beside its own,
 * the caller may verify it there, and then it is synced and renamed. So it appears whole or not at
 * all. */
#pragma once

#include "store/publish.h"
#include "store/view.h"
#include "tools/support/whole.h"

struct ft_staging {
    char path[PATH_MAX];
    int fd; /* -1 for a file that the caller has made and synced itself */
    char digest[FT_DIGEST_SIZE];
    bool is_synced;   /* the caller sets this if it has synced `fd` */
    bool is_borrowed; /* the file is of use even if it is not published, so it is never deleted */
};

/* Writes VIEW beside NAME, with the mode and the time of the file that it is LIKE. TAG goes into
 * the hidden name, and may be NULL. A later try with the same one clears up after this one. */
int ft_staging_write(struct ft_staging *staging, struct ft_view *view, const struct stat *like,
                     const char *name, const char *tag, struct ft_error *error);

/* The same for the bytes of the file at FROM, whose status is left in *STATUS. */
int ft_staging_copy(struct ft_staging *staging, const char *from, struct stat *status,
                    const char *name, struct ft_error *error);

/* The same, but it fails with ECANCELED once *IS_CANCELLED is set. */
int ft_staging_copy_unless(struct ft_staging *staging, const char *from, struct stat *status,
                           const char *name, const _Atomic bool *is_cancelled,
                           struct ft_error *error);

/* Gives the file at FROM a hidden name beside NAME, in place of a copy. FROM may be NULL. Returns
 * whether it could, and then leaves its status in *STATUS. */
bool ft_staging_link(struct ft_staging *staging, const char *from, struct stat *status,
                     const char *name);

/* Either of these ends a staging that has been written. */
int ft_staging_publish(struct ft_staging *staging, struct ft_publication *publication,
                       struct ft_error *error);
void ft_staging_discard(struct ft_staging *staging);

/* FD's bytes, with no flag cleared. It needs no closing. */
static inline struct ft_view ft_plain_view(int fd, const struct stat *status)
{
    return (struct ft_view){.data_fd = fd, .segment_fd = -1, .length = status->st_size};
}
