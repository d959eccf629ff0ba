/* The ranks, their operations and their contexts, from the two looks of a survey. */
#pragma once

#include "tools/deadlock/survey.h"
#include "tools/report/run.h"

#define FT_UNTOLD INT64_MAX /* a number of messages that the tallies cannot tell */

/* The messages of one kind that one rank has sent, and another has not received. If their count is
 * FT_UNTOLD, they are of any kinds that the tally at PLACE has. */
struct ft_unreceived {
    int from, place;
    uint64_t key;
    int64_t count;
};

/* A context, as its members have it. */
struct ft_group {
    uint64_t id;
    FT_LIST(, const struct ft_membership) members; /* by rank; they belong to the survey */
    bool is_whole;                                 /* every member has been seen */
    bool is_settled;                               /* and each is */
    bool is_on_one_host;
    bool has_unlisted_sends; /* some member may */
    const char *name;        /* or NULL */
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
    uint64_t bytes;
    struct ft_tally later; /* as in the survey */
    enum ft_prospect prospect;
    bool has_choice;              /* it is a wildcard that fits several kinds of message */
    bool may_have_lost;           /* it is under way, unless such a one has chosen against it */
    bool may_be_left_one;         /* by an earlier wildcard, if some other member sends for that */
    const struct ft_group *group; /* NULL if the operation is unknown */
    const struct ft_meeting *meeting; /* of a collective */
    bool is_stuck;                    /* by the proof */
};

struct ft_node {
    struct ft_seen_rank seen;
    bool is_settled; /* it has stayed where it was, and its counts are known */
    FT_LIST(, struct ft_need) needs;
    FT_LIST(, struct ft_unreceived) unreceived; /* by sender */
    bool is_still;                              /* as stillness.h has it */
    bool is_stuck;                              /* by the proof */
};

struct ft_graph {
    int ranks;
    struct ft_node *nodes;
    FT_LIST(, struct ft_need) needs;
    FT_LIST(, struct ft_group) groups;
    FT_LIST(, struct ft_seen_tally) tallies; /* they belong to the survey */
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

static inline bool ft_graph_has_rank(const struct ft_graph *graph, int rank)
{
    return rank >= 0 && rank < graph->ranks;
}

static inline bool ft_need_may_be_unmet(const struct ft_need *need)
{
    return need->prospect == FT_UNMET || need->may_have_lost;
}

/* Whether a message from any member could end the wait for a receive. */
static inline bool ft_need_has_any_source(const struct ft_need *need)
{
    return need->operation.peer == FT_ANY || need->may_be_left_one;
}

static inline bool ft_node_is_gone(const struct ft_node *node)
{
    return node->seen.standing == FT_LEFT || node->seen.standing == FT_DEAD;
}

static inline bool ft_node_has_unlisted_sends(const struct ft_node *node)
{
    return node->seen.has_unlisted_sends || node->seen.has_loose_counts;
}

static inline bool ft_need_is_send(const struct ft_need *need)
{
    return ft_operation_is_send(&need->operation);
}
