/* A parallel file's shards, laid together to give one commit. The ranks may go on writing.
 *
 * Of the entries for one byte, the earliest has it as it was at the commit: the lowest logical
 * time, and on one host the earliest time. Where two hosts have the same logical time, they must
 * agree. */
#pragma once

#include "store/shard.h"

struct ft_merge;

/* Takes the last commit below BEFORE of the file with HEADER's epoch, and describes it in HEADER.
 * If that gets a fault, *MERGE is NULL, or is a last flush that cannot be proved. */
int ft_merge_open(struct ft_merge **merge, const char *directory, uint64_t before,
                  struct ft_segment_header *header, struct ft_error *error);
void ft_merge_close(struct ft_merge *merge);

/* Turns to the earlier commit of this NUMBER. It fails unless every shard has kept its entries. */
int ft_merge_go_back(struct ft_merge *merge, uint64_t number, struct ft_error *error);

/* Says that no rank writes any more, so that the shards need not be read again. */
void ft_merge_settle(struct ft_merge *merge);

/* Whether it is a last flush whose last step may lack some ranks' parts. */
bool ft_merge_is_unmet(const struct ft_merge *merge);

/* Corrects BUFFER, which has just been read from RANGE of the file, and returns how many entries
 * that took. *KNOWN is how far BUFFER is filled with no gap. ERROR's code is ESTALE if the commit
 * has been given up. */
int ft_merge_lay(struct ft_merge *merge, char *buffer, struct ft_range range, uint64_t *known,
                 struct ft_error *error);

/* Adds the blocks that it has entries for. */
int ft_merge_blocks(const struct ft_merge *merge, struct ft_blockset *blocks);

/* Call before the file is changed to match. No later commit is offered afterwards, and a rank that
 * goes on does not write. */
int ft_merge_fence(const struct ft_merge *merge, struct ft_error *error);
