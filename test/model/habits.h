/* Made-up programs with random habits of checkpointing, and the logs that they would leave. */
#pragma once

#include "tools/restart/log.h"

enum { MOST_RANKS = 4, MOST_MEMBERS = 4, MOST_EVENTS = 8192, NAME_SIZE = 48 };

enum habit {
    TRUNCATES,
    OVERWRITES,
    DELETES_EACH_FIRST,
    EMPTIES_FOLDER_FIRST,
    RENAMES_ASIDE,
    RENAMES_INTO_PLACE,
    NUMBERS_FILES,
    NUMBERS_FOLDERS,
    ALTERNATES,
    HABITS
};

/* An event, with what only the model knows of it. */
struct call {
    struct ft_file_event event;
    char path[NAME_SIZE], from[2 * NAME_SIZE];
    int step;   /* of the checkpoint that it writes a member of; otherwise 0 */
    int member; /* which one */
    bool is_last_part;
};

struct program {
    unsigned seed;
    enum habit habit;
    int ranks, writers, members, steps;
    int purges_after;    /* checkpoints; 0 for never */
    int plots_in_step;   /* numbered files that are no part of a checkpoint */
    bool has_pointer;    /* a small file that names the checkpoint; it is one more member */
    bool has_log;        /* a file that only grows */
    bool reopens;        /* closes each member and opens it again to finish it */
    bool synchronises;   /* there are collectives in each step */
    bool gathers_fields; /* and one before each member */
    bool continues;      /* an earlier job has left a checkpoint, which counts as step 0 */
    bool has_scratch;    /* files that come and go, now and then, just before or after one */
    bool has_status;     /* a small file that says when one begins and ends */
    bool has_one_offs;   /* files that are written once, at any time */
    bool is_uneven;      /* some steps take twice as long as others */
    int64_t period, writing, skew;
    int64_t clocks[MOST_RANKS];
    uint64_t collectives;
    struct call calls[MOST_EVENTS];
    size_t count;
};

/* Fills PROGRAM with the calls of a whole run. An act's id is one more than its first call's place.
 */
void make_up(struct program *program, unsigned seed);

/* From 0 to one less than LIMIT. */
int64_t draw(struct program *program, int64_t limit);

/* Where a member lies, for habits that have one name for it. */
void name_member(char *name, const struct program *program, int rank, int member, int step);
