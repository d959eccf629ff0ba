/* Who could meet each operation, from the two looks of a survey. */
#pragma once

#include "tools/deadlock/survey.h"
#include "tools/report/run.h"

#define FT_UNTOLD INT64_MAX /* a number of messages that the tallies cannot tell */

/* A context, as its members have it. */
struct ft_group {
    uint64_t id;
    FT_LIST(, const struct ft_membership) members; /* by rank; they belong to the survey */
    bool is_whole;                                 /* every member has been seen */
    bool is_settled;                               /* and each is */
    const char *name;                              /* or NULL */
};

/* One collective of a group. */
struct ft_meeting {
    const struct ft_group *group;
    uint64_t number;
    struct ft_numbers absent; /* the ranks that have not come to it */
    bool is_mismatched;       /* those that have did not all make the same call */
};

enum ft_prospect {
    FT_UNDER_WAY, /* or not understood */
    FT_FINISHED,
    FT_UNMET, /* nothing that has been issued matches it */
};

struct ft_need {
    int rank;
    bool is_awaited;
    struct ft_operation operation;
    enum ft_prospect prospect;
    const struct ft_group *group;     /* NULL if the operation is unknown */
    const struct ft_meeting *meeting; /* of a collective */
    bool is_stuck;                    /* by the proof */
};

struct ft_node {
    struct ft_seen_rank seen;
    bool is_settled; /* it has stayed where it was, and its counts are known */
    FT_LIST(, struct ft_need) needs;
    FT_LIST(, const struct ft_seen_tally) unreceived; /* by sender */
    bool is_stuck;                                    /* by the proof */
};

struct ft_graph {
    int ranks;
    struct ft_node *nodes;
    FT_LIST(, struct ft_need) needs;
    FT_LIST(, struct ft_group) groups;
    FT_LIST(, struct ft_meeting *) meetings;
};

/* The looks outlive the graph, which puts their lists in order. */
struct ft_graph ft_graph_of(struct ft_survey *first, struct ft_survey *second, int ranks);
void ft_graph_free(struct ft_graph *graph);

/* NULL if RANK is not known as a member. */
const struct ft_context *ft_group_member(const struct ft_group *group, int rank);

/* The call that a member has made at the MEETING; or NULL if it has not, or long ago. */
const struct ft_signature *ft_meeting_signature(const struct ft_meeting *meeting,
                                                const struct ft_context *member);

/* Whether all the messages of a TALLY are of one kind. Then that is put in KEY. */
bool ft_tally_decode(const struct ft_tally *tally, uint64_t *key);

static inline bool ft_node_is_gone(const struct ft_node *node)
{
    return node->seen.standing == FT_LEFT || node->seen.standing == FT_DEAD;
}

static inline bool ft_need_is_send(const struct ft_need *need)
{
    return need->operation.kind == FT_OP_SEND || need->operation.kind == FT_OP_SYNC_SEND;
}
