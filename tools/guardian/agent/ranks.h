/* The ranks on this host, as the agent sees them. */
#pragma once

#include "common/protocol.h"
#include "tools/support/process.h"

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
    bool exception_is_told;
    uint64_t call; /* as last seen, and since when */
    int64_t call_since;
    _Atomic bool excused;     /* the launcher is about to kill it in MPI_Finalize, at no loss */
    uint64_t calls_at_glance; /* the keeper's */
    uint64_t activity;
    int64_t traffic;
    /* The census's, of a rank that stays in one place: */
    bool polls, is_suspended;
    uint32_t polls_seen;
    int64_t polled_at;
    uint64_t ticket; /* its call as a survey began */
    struct ft_thread_use use;
    int64_t use_seen, quiet_since, quiet_traffic;
};

extern struct ft_local *_Atomic ft_ranks;

#define FT_EACH_RANK(rank) for (struct ft_local *rank = ft_ranks; rank; rank = rank->next)

/* False if there is no rank yet. */
bool ft_ranks_all(bool (*holds)(const struct ft_local *rank));

bool ft_ranks_has_succeeded(const struct ft_local *rank);
bool ft_ranks_is_gone(const struct ft_local *rank); /* dead, or as good as */
const char *ft_ranks_call(const struct ft_local *rank);
bool ft_ranks_is_inside(const struct ft_local *rank);

/* Takes the next text off those that a rank has put in its slot, each ending in a NUL; or NULL. */
const char *ft_ranks_next_text(const char *texts, size_t length, size_t *at);

/* The exiting rank whose MPI_Finalize has failed, and that is still held; or NULL. */
struct ft_local *ft_ranks_unfinalized(void);

void ft_ranks_kill(void);

/* The guardian has its ranks' standard error. While that is open Hydra waits, and adds the ranks
 * that it kills to the job's exit status. */
void ft_ranks_let_go_of_stderr(void);
void ft_ranks_regain_stderr(void);
