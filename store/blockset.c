#include "store/blockset.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"

enum { LEAF_WORDS = 64, LEAF_BLOCKS = LEAF_WORDS * 64 };

static bool contains(const struct ft_blockset *set, uint64_t block)
{
    uint64_t position = block / LEAF_BLOCKS;

    return position < set->capacity && set->leaves[position] &&
           (set->leaves[position][block % LEAF_BLOCKS / 64] >> block % 64 & 1);
}

static int grow(struct ft_blockset *set, size_t capacity)
{
    uint64_t **leaves = realloc(set->leaves, capacity * sizeof *leaves);
    size_t *used;

    if (!leaves)
        return -1;
    set->leaves = leaves;
    used = realloc(set->used, capacity * sizeof *used);
    if (!used)
        return -1;
    set->used = used;
    memset(leaves + set->capacity, 0, (capacity - set->capacity) * sizeof *leaves);
    set->capacity = capacity;
    return 0;
}

static uint64_t *leaf_at(struct ft_blockset *set, size_t position)
{
    if (position >= set->capacity && grow(set, position + position / 2 + 4) < 0)
        return NULL;
    if (!set->leaves[position]) {
        set->leaves[position] = calloc(LEAF_WORDS, sizeof(uint64_t));
        if (!set->leaves[position])
            return NULL;
        set->used[set->used_count++] = position;
        set->sorted = false;
    }
    return set->leaves[position];
}

int ft_blockset_add(struct ft_blockset *set, struct ft_range range)
{
    if (range.start >= range.end)
        return 0;
    for (uint64_t block = range.start / FT_BLOCK; block * FT_BLOCK < range.end; block++) {
        uint64_t *leaf = leaf_at(set, block / LEAF_BLOCKS);

        if (!leaf)
            return -1;
        leaf[block % LEAF_BLOCKS / 64] |= UINT64_C(1) << block % 64;
    }
    return 0;
}

bool ft_blockset_next_absent(const struct ft_blockset *set, struct ft_range within,
                             struct ft_range *run)
{
    uint64_t block = within.start / FT_BLOCK;

    if (within.start >= within.end)
        return false;
    while (block * FT_BLOCK < within.end && contains(set, block))
        block++;
    run->start = block * FT_BLOCK;
    while (block * FT_BLOCK < within.end && !contains(set, block))
        block++;
    run->end = block * FT_BLOCK;
    return run->start < run->end;
}

static int compare_positions(const void *left, const void *right)
{
    return (*(const size_t *)left > *(const size_t *)right) -
           (*(const size_t *)left < *(const size_t *)right);
}

/* The index in set->used of the first leaf at or after POSITION. */
static size_t first_used(const struct ft_blockset *set, size_t position)
{
    size_t low = 0;
    size_t high = set->used_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (set->used[middle] < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool first_present(const struct ft_blockset *set, uint64_t *block)
{
    for (size_t i = first_used(set, *block / LEAF_BLOCKS); i < set->used_count; i++) {
        const uint64_t *leaf = set->leaves[set->used[i]];

        *block = ft_max(*block, set->used[i] * LEAF_BLOCKS);
        for (; *block / LEAF_BLOCKS == set->used[i]; *block = (*block | 63) + 1) {
            uint64_t word = leaf[*block % LEAF_BLOCKS / 64] >> *block % 64;

            if (word) {
                *block += __builtin_ctzll(word);
                return true;
            }
        }
    }
    return false;
}

bool ft_blockset_next(struct ft_blockset *set, uint64_t longest, struct ft_range *run)
{
    uint64_t block = (run->end + FT_BLOCK - 1) / FT_BLOCK;

    if (!set->sorted && set->used_count)
        qsort(set->used, set->used_count, sizeof *set->used, compare_positions);
    set->sorted = true;
    if (!first_present(set, &block))
        return false;
    run->start = block * FT_BLOCK;
    while (block * FT_BLOCK - run->start < longest && contains(set, block))
        block++;
    run->end = block * FT_BLOCK;
    return true;
}

void ft_blockset_clear(struct ft_blockset *set)
{
    for (size_t i = 0; i < set->used_count; i++) {
        free(set->leaves[set->used[i]]);
        set->leaves[set->used[i]] = NULL;
    }
    set->used_count = 0;
}

void ft_blockset_free(struct ft_blockset *set)
{
    ft_blockset_clear(set);
    free(set->leaves);
    free(set->used);
    *set = (struct ft_blockset){0};
}
