/* The change map, STEM.changes: for each block, the number of the commit that last overwrote it.
 * It lets a mirror of any age find what it lacks. Blocks that were only appended are not marked. */
#pragma once

#include "common/error.h"
#include "store/blockset.h"

/* Returns a descriptor. */
int ft_changes_open(const char *stem, int flags, struct ft_error *error);

int ft_changes_mark(int fd, struct ft_blockset *blocks, uint64_t commit);

/* Adds to BLOCKS those below LENGTH that commits after SINCE overwrote. */
int ft_changes_collect(const char *stem, uint64_t since, uint64_t length,
                       struct ft_blockset *blocks, struct ft_error *error);
