/* A series is what one rank does, again and again, to one member of a checkpoint: writing
 * step7/u.dat and step8/u.dat, say. A number in a name is left out of the comparison unless it
 * comes round again, within a checkpoint, as those of blocks do. A generation is one turn of a
 * series. It has several acts if the program opens the file again to finish it. */
#pragma once

#include "tools/restart/timeline.h"
#include "tools/support/values.h"

/* For pauses, which can be negative. */
static inline int64_t ft_shorter(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t ft_longer(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The longest pause that is short beside a PERIOD. */
static inline int64_t ft_short_pause(int64_t period)
{
    return period / 5 * 2;
}

struct ft_series {
    FT_LIST(, struct ft_act *) acts;
    uint64_t pattern; /* the same for the like series of other ranks */
    int rank;
    size_t length;  /* in generations */
    int64_t period; /* the usual pause between two; with only one, the time before it */
};

struct ft_generation {
    struct ft_series *series;
    struct ft_generation *before, *after;
    size_t number;        /* in its series, from 0 */
    struct ft_act **acts; /* a stretch of the series' */
    size_t count;
    int64_t begin, end;
    /* For moment.h: */
    struct ft_generation *leader; /* of its set */
    struct ft_generation *next_member, *last_member;
    size_t members;
    bool is_undone;
};

static inline bool ft_generation_writes(const struct ft_generation *generation)
{
    return generation->acts[0]->kind == FT_ACT_WRITE;
}

static inline const struct ft_act *ft_last_act(const struct ft_generation *generation)
{
    return generation->acts[generation->count - 1];
}

FT_LIST(ft_generations, struct ft_generation *);

/* The same for a rank's names that differ only in their numbers. */
uint64_t ft_series_key_of_name(const char *path, int rank);

/* Marks the logs, and gives every other act its generation. Returns those by their beginning, in a
 * list that the caller frees. */
struct ft_generations ft_series_find(struct ft_timeline *timeline);
