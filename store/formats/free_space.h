/* A file with persistent free space names its lists of that space in its superblock's extension.
 * HDF5 brings those up to date only when it closes the file. At any other commit they offer space
 * that is in use, and the next program to append would overwrite data. So a view forgets them,
 * which leaves the file as one that HDF5 has yet to close for the first time. */
#pragma once

#include "store/formats/superblock.h"

/* Finds what to change in the file with this SUPERBLOCK. Returns -1 if a read failed. */
int ft_free_space_forget(struct ft_bytes file, const struct ft_superblock *superblock,
                         struct ft_patch *patch);
