/* The ranks on this host, as the agent sees them. */
#pragma once

#include <poll.h>

#include "tools/guardian/guardian.h"

struct ft_local {
    struct ft_local *next;
    int socket;
    int number;
    pid_t pid;
    int64_t birth;
    struct ft_slot *slot; /* NULL until it has shown the secret */
    int64_t connected;
    bool hung_up;
    /* From its watcher: */
    _Atomic bool dying;
    _Atomic bool dead; /* and the two below are set */
    bool first_to_die; /* for certain */
    bool replaced;     /* by exec */
    /* The agent's notes: */
    bool reported;
    bool relay_reported;
    _Atomic bool excused; /* the launcher is about to kill it in MPI_Finalize, at no loss */
    uint64_t activity;
    int64_t traffic;
    struct ft_stopwatch same_call;
};

extern struct ft_local *_Atomic ft_ranks;

#define FT_EACH_RANK(rank) for (struct ft_local *rank = ft_ranks; rank; rank = rank->next)

/* What a rank is told when it connects. */
extern struct ft_welcome ft_ranks_welcome;

/* Waits for news from a rank, from another thread or on EXTRA, and lets new ranks in. */
void ft_ranks_wait(struct pollfd extra, int milliseconds);

bool ft_ranks_has_succeeded(const struct ft_local *rank);

/* A report's cause. RANK is -1, and HOST NULL, if no one rank is to blame. */
json_t *ft_ranks_cause(enum ft_cause kind, int rank, const char *host);
json_t *ft_ranks_failure(const struct ft_failure *failure);
json_t *ft_ranks_frames(const struct ft_trace *trace);
const char *ft_ranks_call(const struct ft_local *rank);

void ft_ranks_kill(void);

/* Takes a living rank's standard error, if the guardian has let its own go. */
void ft_ranks_regain_stderr(void);

/* census.c: what the hub needs for hangs and deadlocks. */
json_t *ft_census_beat(void);
json_t *ft_census_tell(const json_t *question);
bool ft_census_still_waits(const json_t *proved);
