/* A file with persistent free space names its lists of that space in its superblock's extension.
 * HDF5 brings those up to date only when it closes the file. At any other commit they offer space
 * that is in use, and the next program to append would overwrite data. So a view forgets them,
 * which leaves the file as one that HDF5 has yet to close for the first time. */
#pragma once

#include "store/superblock.h"

/* Bytes to read in place of the file's own. The length is 0 if there are none. */
struct ft_patch {
    uint64_t offset;
    size_t length;
    uint8_t bytes[1024];
};

/* Finds what to change in the file with this SUPERBLOCK. Returns -1 if READ failed. */
int ft_free_space_forget(ft_superblock_reader *read, void *source, uint64_t length,
                         const struct ft_superblock *superblock, struct ft_patch *patch);
