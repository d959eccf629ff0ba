/* A file as it was at one commit, with the corrections that make it like a closed one.
 *
 * The owner may go on writing. A read takes the live bytes first and lays the undo entries over
 * them afterwards, so whatever changed under it is already in the journal.
 */
#pragma once

#include <limits.h>

#include "common/base.h"
#include "store/formats/table.h"
#include "store/merge.h"
#include "store/merge_parts.h"
#include "store/segment.h"

#define FT_VIEW_LATEST UINT64_MAX
#define FT_VIEW_CHUNK FT_MEBIBYTE /* a good size for one read */

struct ft_view_entry {
    uint64_t offset;
    uint64_t length;
    uint64_t position; /* of the bytes in the segment */
};

struct ft_view {
    const _Atomic bool *is_cancelled; /* reads fail once it is set; or NULL */
    int data_fd;                      /* borrowed */
    bool is_previous; /* the file is being written anew, and all of the view comes from
                         `previous_fd` */
    int previous_fd;
    int segment_fd; /* -1 in a view of the bytes as found */
    char segment_path[PATH_MAX];
    struct ft_segment_header header;
    uint64_t length;
    const struct ft_format *format; /* by its bytes; NULL if none recognises them */
    struct ft_corrections corrections;
    struct ft_view_entry *entries; /* by offset */
    size_t entry_count;
    size_t entry_capacity;
    uint64_t indexed;       /* how much of the segment `entries` covers */
    struct ft_merge *merge; /* has the entries instead, for a parallel file; or NULL */
};

/* Pins the last commit whose number is below BEFORE. If view->header.fault is set on return, the
 * journal proves nothing, and the view is of the bytes as found or of a merge. */
int ft_view_open(struct ft_view *view, const char *stem, int data_fd, uint64_t before,
                 struct ft_error *error);

int ft_view_open_as_found(struct ft_view *view, int data_fd, struct ft_error *error);

/* Turns a parallel file's view to an earlier COMMIT, of which its shards know only the number. */
int ft_view_go_back(struct ft_view *view, struct ft_commit commit, struct ft_error *error);

/* Fills BUFFER with RANGE, which lies within view->length. Returns 1 if all of it is a hole.
 * ERROR's code is ESTALE if the owner has had to give the commit up. */
int ft_view_read(struct ft_view *view, void *buffer, struct ft_range range, struct ft_error *error);

/* Adds the blocks in which the live file may differ from the view. */
int ft_view_differences(const struct ft_view *view, struct ft_blockset *blocks);

/* Adds only those that its corrections bear on. */
int ft_view_add_corrected(const struct ft_view *view, struct ft_blockset *blocks);

/* Whether the live file really differs from the view, other than in being marked as open. */
bool ft_view_differs(struct ft_view *view);

void ft_view_close(struct ft_view *view);
