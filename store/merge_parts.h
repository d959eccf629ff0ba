/* What merge_open.c and merge_index.c share. */
#pragma once

#include <limits.h>

#include "store/merge.h"

struct ft_merge_source {
    const char *path;
    uint64_t first, indexed; /* how much of which series of entries is in the index */
};

struct ft_merge_entry {
    struct ft_cells cells;
    uint64_t commit, logical_time;
    int64_t time;
    uint64_t position; /* of the bytes */
    size_t source;
};

struct ft_merge {
    char directory[PATH_MAX], last_path[PATH_MAX];
    uint64_t epoch;
    struct ft_shards shards;
    struct ft_shard_header last; /* its epoch is 0 unless there is one for the shards' commit */
    uint64_t number;             /* of the commit */
    bool is_last, settled;
    struct ft_merge_source *sources; /* the members', and then the last flush */
    struct ft_merge_entry *entries;  /* by offset */
    size_t count, capacity;
    bool unordered;
};

/* Checks that the shards still hold the commit, and indexes the entries that have appeared. */
int ft_merge_catch_up(struct ft_merge *merge, struct ft_error *error);

#define FT_MERGE_RACE EBADMSG /* the code of an error from ft_merge_lay where hosts disagree */
