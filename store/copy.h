/* Writing a view out: whole into a new file, or in part over an older one. */
#pragma once

#include "store/journal.h"
#include "store/view.h"

#define FT_DIGEST_SIZE 33 /* XXH3-128 in hexadecimal, as `xxh128sum` prints it */

/* Copies VIEW to the empty file FD, keeping holes, and hashes it on the way. With an FD of -1 it
 * only hashes. The caller syncs. PATH is for messages. */
int ft_copy_whole(struct ft_view *view, int fd, const char *path, char digest[FT_DIGEST_SIZE],
                  struct ft_error *error);

/* Makes the file of JOURNAL equal to VIEW, given that they differ only in BLOCKS and in
 * length, and syncs it if the journal is durable. The journal is left uncommitted, so it can undo
 * this. */
int ft_copy_blocks(struct ft_view *view, struct ft_blockset *blocks, struct ft_journal *journal,
                   const char *path, struct ft_error *error);
