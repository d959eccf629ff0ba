/* Keeping the version before of a parallel file that HDF5 is about to empty. */
#pragma once

#include "shim/parallel/parallel.h"

/* Every member calls this, without the lock. Each copies a part. If the whole is kept,
 * it stands in for the shards until the next commit. */
void ft_recreating_keep(struct ft_parallel *parallel);
