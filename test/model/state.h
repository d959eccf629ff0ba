/* What the simulated MPI has under way, for the parts of the model that look into it. */
#pragma once

#include "shim/mpi/ledger.h"
#include "test/model/programs.h"

enum { MOST_OPERATIONS = 2 * MOST_CALLS };

struct operation {
    const struct call *call;
    enum verb verb;
    int rank;
    long arrival; /* of a send, among all; 0 while it is on its way */
    int venue;    /* a collective's object, or one of its own if it is persistent */
    long number;
    struct operation *match;
    bool may_be_early, is_done, is_request, is_collected;
};

extern struct rank {
    struct ft_slot *slot;
    struct ft_counting counting;
    int host;
    int next; /* call */
    bool is_inside;
    long returns;
    struct operation operations[MOST_OPERATIONS];
    int count, first_of_call;
    long collectives[OBJECTS];
    ft_word awaited[MOST_OPERATIONS];
    int awaited_count;
    ft_word status;
} ranks[RANKS];

#define EACH_OPERATION(item, rank)                                                                 \
    for (struct operation *item = ranks[rank].operations;                                          \
         item < ranks[rank].operations + ranks[rank].count; item++)

static inline bool is_send(const struct operation *operation)
{
    return operation->verb == SEND || operation->verb == SSEND;
}

static inline int target_of(const struct operation *send)
{
    return objects[send->call->object].ranks[send->call->target];
}
