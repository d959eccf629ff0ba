/* What agents and the hub say to each other. Both come from one build, so none of it is stored. */
#pragma once

#include "tools/report/run.h"

enum ft_message_type {
    FT_SAYS_NOTHING,
    FT_SAYS_BEAT, /* an agent's has the census and the waits; the hub's, the number of hosts,
                     `beats_for_others` and `needs_mailbox` */
    FT_SAYS_PROGRESS,
    /* An agent: */
    FT_SAYS_JOIN,   /* a host with several routes greets on each, and joins on one */
    FT_SAYS_FAILED, /* cause, in_handler */
    FT_SAYS_RAISED, /* exception */
    FT_SAYS_DONE,   /* number of the round, results, stacks, and as its cause the culprit's evidence
                     */
    FT_SAYS_RESULTS,    /* those that come ahead of it */
    FT_SAYS_QUESTIONED, /* a user wants to know where the ranks are */
    FT_SAYS_SURVEYED,   /* number of the survey, whereabouts, waits, counts */
    FT_SAYS_EXITED,
    FT_SAYS_SHARES, /* number of the question, shares */
    /* The hub: */
    FT_SAYS_RESCUE, /* number of the round, after_rescue, culprit */
    FT_SAYS_SURVEY, /* its number */
    FT_SAYS_SAVE,
    FT_SAYS_RELEASE, /* grace, recorded */
    FT_SAYS_COMPLETE,
    FT_SAYS_SHOW_WAITS,
    FT_SAYS_ASK,    /* number of the question, waits */
    FT_SAYS_PROVED, /* cause, and as its number the ticket of the wait */
};

/* How many of a host's ranks, or of the job's, are in each condition. */
struct ft_census {
    int64_t ranks, blocked, sessions, joined;
    int64_t finalizing, left, finalized; /* each includes those that are further on */
    int64_t closing;   /* those that are as good as left; see ft_slot.closing_group */
    int64_t lingering; /* one that is in its destructors, if `finalizing` exceeds `left` */
};

/* One need of a call that has lasted; see ft_need. A call's needs lie together in a list. */
struct ft_awaited {
    int64_t rank, ticket;
    const char *call;
    bool any_will_do;
    int64_t kind, peer, tag_class, group_size, group, count;
};

/* What ranks that have left have given towards a need. Zeroed, it is that of none. */
struct ft_share {
    int64_t need; /* its place in the question */
    int64_t departed, supplied;
    int64_t culprit, left_at; /* the first of them to leave */
    const char *host;
};

/* The collectives that a rank has entered with one set of members. */
struct ft_collective_count {
    int64_t rank, group, count;
};

FT_LIST(ft_collective_counts, struct ft_collective_count);
FT_LIST(ft_waits, struct ft_awaited);
FT_LIST(ft_shares, struct ft_share);

struct ft_message {
    int64_t type, number, after_rescue, culprit;
    bool calm;             /* nothing is under way on the host */
    bool in_handler;       /* perhaps, so the evidence may show an earlier cause */
    bool beats_for_others; /* the heartbeat of the hub's host stands for that of every host that it
                              hears */
    bool needs_mailbox;    /* it does not hear them all */
    int64_t grace;         /* how long ranks may outlive the release; negative for ever */
    bool recorded;         /* the report has this host's results */
    bool active;           /* some rank has made progress since the last beat, or is suspended */
    struct ft_census census;
    const struct ft_cause *cause;
    struct ft_waits waits;
    struct ft_shares shares;
    const struct ft_exception *exception;
    struct ft_collective_counts counts;
    struct ft_run results; /* only those, and modules, stacks and whereabouts */
};

extern const struct ft_schema ft_message_schema;

void ft_message_free(struct ft_message *message);
