/* What weave_open.c and weave_index.c share. */
#pragma once

#include <limits.h>

#include "store/weave.h"

struct ft_weave_source {
    const char *path;
    uint64_t first, indexed; /* how much of which series of entries is in the index */
};

struct ft_weave_entry {
    struct ft_cells cells;
    uint64_t commit, turn;
    int64_t time;
    uint64_t position; /* of the bytes */
    size_t source;
};

struct ft_weave {
    char directory[PATH_MAX], last_path[PATH_MAX];
    uint64_t epoch;
    struct ft_strands strands;
    struct ft_strand_header last; /* its epoch is 0 unless there is one for the strands' commit */
    uint64_t number;              /* of the commit */
    bool is_last, settled;
    struct ft_weave_source *sources; /* the members', and then the last flush */
    struct ft_weave_entry *entries;  /* by offset */
    size_t count, capacity;
    bool unordered;
};

/* Checks that the strands still hold the commit, and indexes the entries that have appeared. */
int ft_weave_catch_up(struct ft_weave *weave, struct ft_error *error);

#define FT_WEAVE_RACE EBADMSG /* the code of an error from ft_weave_lay where hosts disagree */
