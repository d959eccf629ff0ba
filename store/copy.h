/* Writing a view out in part, over an older file. */
#pragma once

#include "store/journal.h"
#include "store/view.h"

/* Makes the file of JOURNAL equal to VIEW, given that they differ only in BLOCKS and in
 * length, and syncs it if the journal is durable. The journal is left uncommitted, so it can undo
 * this. */
int ft_copy_blocks(struct ft_view *view, struct ft_blockset *blocks, struct ft_journal *journal,
                   const char *path, struct ft_error *error);
