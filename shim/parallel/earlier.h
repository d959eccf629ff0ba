/* Keeping the program's earlier commit of a parallel file as it makes the next, since the
 * checkpoint that the file is part of may never be finished. Member 0 gathers the shards into one
 * segment. */
#pragma once

#include "shim/parallel/parallel.h"

/* With the lock. It is false on the other members. */
bool ft_earlier_is_wanted(const struct ft_parallel *parallel);

/* Without the lock, once every member has written, and before any gives up its shard's entries. */
void ft_earlier_keep(struct ft_parallel *parallel);
