/* Writing a view out in part, over an older file. */
#pragma once

#include "store/journal.h"
#include "store/view.h"

/* Is asked at each step of a copy to a file that others could come to use, and told whether that
 * step CHANGES it. If it says no, the copy ends with ECANCELED. */
struct ft_guard {
    bool (*allows)(void *context, bool changes);
    void *context;
};

/* Makes the file of JOURNAL equal to VIEW, given that they differ only in BLOCKS and in
 * length, and syncs it if the journal is durable. The journal is left uncommitted, so it can undo
 * this. With a GUARD, the file is not opened again, which would break a lease on it. */
int ft_copy_blocks(struct ft_view *view, struct ft_blockset *blocks, struct ft_journal *journal,
                   const struct ft_guard *guard, const char *path, struct ft_error *error);
