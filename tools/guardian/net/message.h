/* What agents and the hub say to each other. Both come from one build, so none of it is stored. */
#pragma once

#include "tools/deadlock/survey.h"
#include "tools/report/run.h"

enum ft_message_type {
    FT_SAYS_NOTHING,
    FT_SAYS_BEAT, /* an agent's has the census and `sync`; the hub's, the number of hosts,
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
    FT_SAYS_SURVEYED,   /* number of the look, packed */
    FT_SAYS_EXITED,

    /* The hub: */
    FT_SAYS_RESCUE, /* number of the round, after_rescue, culprit, is_deadlock */
    FT_SAYS_SURVEY, /* the first look: its number, most */
    FT_SAYS_COUNT,  /* the second: the same, and the question packed */
    FT_SAYS_SAVE,
    FT_SAYS_SYNC,    /* sync_order */
    FT_SAYS_SYNCED,  /* the same, once every host has its part of the restart point */
    FT_SAYS_RELEASE, /* grace, recorded */
    FT_SAYS_COMPLETE,

};

/* How many of a host's ranks, or of the job's, are in each condition. */
struct ft_census {
    int64_t ranks, blocked, sessions, joined;
    int64_t finalizing, left, finalized; /* each includes those that are further on */
    int64_t waiting;    /* in one call, or polling, for long enough to be looked into */
    int64_t standstill; /* changes when those or the ranks that are gone do */
    int64_t lingering;  /* one that is in its destructors, if `finalizing` exceeds `left` */
};

/* How a host's mirrors stand. */
struct ft_sync_state {
    int64_t number; /* of the last order that it has carried out */
    bool has_failed;
    int64_t estimate, spent; /* the time that the next would take, or 0 for none; and all so far */
    bool is_a_guess;         /* it has yet to copy enough to tell the speed */
    bool has_new_point;
    int64_t bytes;  /* that they would take during the next */
    int64_t period; /* between the checkpoints that it overwrites in place; or 0 */
};

struct ft_sync_order {
    int64_t number, hosts;
    int64_t window; /* over which the hosts begin */
    int64_t bytes;  /* of all hosts */
    bool has_point, is_urgent;
};

struct ft_message {
    int64_t type, number, after_rescue, culprit;
    int64_t most; /* operations or tallies that the host is to list */
    bool is_deadlock;
    bool calm;             /* nothing is under way on the host */
    bool in_handler;       /* perhaps, so the evidence may show an earlier cause */
    bool beats_for_others; /* the heartbeat of the hub's host stands for that of every host that it
                              hears */
    bool needs_mailbox;    /* it does not hear them all */
    int64_t grace;         /* how long ranks may outlive the release; negative for ever */
    bool recorded;         /* the report has this host's results */
    bool active;           /* some rank has made progress since the last beat, or is suspended */
    struct ft_census census;
    struct ft_sync_state sync;
    struct ft_sync_order sync_order;
    const struct ft_cause *cause;

    const struct ft_exception *exception;
    struct ft_packed packed; /* a survey; as JSON, a large job's would take seconds */
    struct ft_run results;   /* only those, and modules and stacks */
};

extern const struct ft_schema ft_message_schema;

void ft_message_free(struct ft_message *message);
