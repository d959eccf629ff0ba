/* What the hosts tell the hub of ranks that stand still. Nothing in this folder touches a process
 * or a socket. Its parts run in this order:
 *
 *     survey     each host reads its ranks' slots twice: first what they wait for, and then the
 *                counts that the hub asks for
 *     graph      puts the two looks together
 *     tallies    tells from the counts which messages are on their way
 *     matching   says of each operation whether it has been met, and by whom it could be
 *     stillness  says which ranks have had the time to finish all that they can
 *     proof      finds the ranks that can be released only by one another
 *     waiting    puts that into words, with `hints` at the mistake
 *
 * Every first look ends before any second one begins. So the ranks that are in the same call at
 * both were all in those calls at one moment, and their counts are those of that moment. */
#pragma once

#include "common/protocol.h"
#include "tools/support/values.h"

enum ft_standing {
    FT_UNSEEN,
    FT_WORKING, /* or stopped, or not known to be anything else */
    FT_POLLS,   /* and finds nothing */
    FT_BLOCKED,
    FT_LEFT, /* in MPI_Finalize, or past it */
    FT_DEAD,
};

struct ft_seen_rank {
    int32_t rank;
    uint8_t standing;
    uint16_t call; /* its name, as in ft_activity */
    uint64_t host; /* a hash of its name */
    uint64_t ticket;
    int64_t lasted, left_at;
    int64_t quiet_for; /* it has been running in this call for so long, and has moved no bytes */
    bool is_inside, is_finalizing;
    bool any_will_do;
    bool has_company;
    bool is_counted;         /* its ledger is complete, and all that was asked for has been sent */
    bool has_loose_counts;   /* as in a ledger, or not all its operations are listed */
    bool has_unlisted_sends; /* as in a ledger */
    bool is_traced;          /* by a debugger */
    bool returns_errors;     /* on MPI_COMM_WORLD */
};

struct ft_seen_operation {
    int32_t rank;
    bool is_awaited;
    struct ft_operation
        operation;  /* but the blocking call's send and receive have FT_LAST_POSTED */
    uint64_t bytes; /* as in a request */
    union {
        struct ft_tally later; /* what has come into a send's tally since */
        uint64_t parent;       /* as in a request; or 0 */
    };
};

#define FT_LAST_POSTED UINT64_MAX

struct ft_asked_context {
    uint64_t id;
    uint64_t parent; /* of a persistent collective, whose members all count as its own; or 0 */
};

struct ft_membership {
    int32_t rank;
    struct ft_context context;
};

struct ft_context_name {
    uint64_t context;
    char text[FT_CONTEXT_NAME_SIZE];
};

/* A sender's tally, or a receiver's with its sign changed. */
struct ft_seen_tally {
    int32_t to, from, place;
    struct ft_tally tally;
};

/* Zeroed, it is empty. */
struct ft_survey {
    FT_LIST(, struct ft_seen_rank) ranks;
    FT_LIST(, struct ft_seen_operation) operations;
    /* The hub's question: */
    FT_LIST(, struct ft_asked_context) contexts; /* in order */
    FT_LIST(, uint8_t) receivers; /* a bit for each rank whose incoming messages matter */
    /* And the answer, with the ranks again: */
    FT_LIST(, struct ft_membership) memberships;
    FT_LIST(, struct ft_context_name) names;
    FT_LIST(, struct ft_seen_tally) tallies;
};

/* What a SLOT alone shows. POLLS says that the rank has been seen to poll. */
struct ft_seen_rank ft_survey_glance(const struct ft_slot *slot, int rank, bool polls);

/* The first look, which adds SEEN and its operations, until SURVEY has the MOST. */
void ft_survey_add_waits(struct ft_survey *survey, struct ft_slot *slot, struct ft_seen_rank seen,
                         int ranks, size_t most);

/* What to ask, after the first looks of a job of that many RANKS. */
struct ft_survey ft_survey_question(const struct ft_survey *first, int ranks);

/* The second look. It is followed by a glance, which is added too. */
void ft_survey_add_counts(struct ft_survey *survey, struct ft_slot *slot, int rank, int ranks,
                          const struct ft_survey *question, size_t most);

FT_LIST(ft_packed, char);

/* The caller frees the result. */
struct ft_packed ft_survey_pack(const struct ft_survey *survey);

/* Adds to SURVEY. Returns whether PACKED was well formed. */
bool ft_survey_unpack(struct ft_survey *survey, struct ft_packed packed);

void ft_survey_free(struct ft_survey *survey);
