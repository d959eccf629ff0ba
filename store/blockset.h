/* A set of a file's 4 KiB blocks. It takes one bit a block, only near blocks that are in it, and
 * emptying it costs what filling it did. A zeroed struct is an empty set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FT_BLOCK UINT64_C(4096)

struct ft_blockset {
    uint64_t **leaves; /* by position in the file; NULL where no block is in the set */
    size_t capacity;
    size_t *used; /* the positions that have a leaf */
    size_t used_count;
    bool sorted;
};

/* Bytes from start up to end. */
struct ft_range {
    uint64_t start;
    uint64_t end;
};

/* Adds every block that RANGE touches. Fails only for lack of memory. */
int ft_blockset_add(struct ft_blockset *set, struct ft_range range);

/* The first run of blocks that WITHIN touches and that are not in the set. */
bool ft_blockset_next_absent(const struct ft_blockset *set, struct ft_range within,
                             struct ft_range *run);

/* Steps *RUN, zeroed at first, to the next run of blocks in the set, at most LONGEST bytes. */
bool ft_blockset_next(struct ft_blockset *set, uint64_t longest, struct ft_range *run);

void ft_blockset_clear(struct ft_blockset *set);
void ft_blockset_free(struct ft_blockset *set);
