/* Asking HDF5 whether it can read a file. A damaged file can crash or hang HDF5, so that happens in
 * another program, ftshim-verifier, which reads in a child. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "tools/support/values.h"

enum ft_depth {
    FT_VERIFY_WALK, /* every object, attribute and chunk index */
    FT_VERIFY_READ, /* and all the data */
};

enum ft_finding {
    FT_FOUND_NOTHING_YET, /* the message only reports progress */
    FT_FOUND_SOUND,
    FT_FOUND_DAMAGED,
    FT_FOUND_UNKNOWN, /* the verifier's HDF5 is too old, lacks a filter, or could not be run */
};

/* Why a file whose structure is right was not found sound. */
enum ft_gap { FT_GAP_NONE, FT_GAP_FILTER, FT_GAP_LAST_VALUES };

struct ft_question {
    enum ft_depth depth;
    uint32_t writer_version; /* as in a record */
    char path[PATH_MAX];     /* it is read as if its open-for-writing flags were clear */
};

struct ft_answer {
    enum ft_finding finding;
    enum ft_gap gap;
    uint64_t bytes; /* read since the last message */
    char reason[400];
    char reference[1024]; /* with progress, the name of a file that this one refers to; or empty */
    bool is_storage;      /* that is raw external storage, and not HDF5 */
};

/* Zeroed, it is ready for use. One thread at a time may use it. */
struct ft_verifier {
    pid_t pid;
    int socket;
    struct ft_answer failure;
    int hangs;
    struct ft_texts references, storage; /* of the file last answered for; kept */
};

/* Starts the program ahead of its first question, which would do so anyway. */
void ft_verifier_start(struct ft_verifier *verifier);

/* The caller can do other work between these two. PATIENCE is for a verifier that does nothing. */
void ft_verifier_ask(struct ft_verifier *verifier, const char *path, enum ft_depth depth,
                     uint32_t writer_version);
struct ft_answer ft_verifier_answer(struct ft_verifier *verifier, int64_t patience);

void ft_verifier_stop(struct ft_verifier *verifier);
