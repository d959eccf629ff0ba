/* The hub: decides that the job has failed, orders the rescue, and lets the failing rank go.
 *
 * An agent says   hello, join, beat, failed, progress, done, exited, tell
 * The hub says    welcome, beat, rescue, save, progress, release, complete, curious, ask, proved
 */
#pragma once

#include "tools/guardian/guardian.h"
#include "tools/guardian/link.h"

enum ft_hub_scope {
    FT_HUB_JOB,       /* rank 0's */
    FT_HUB_ORPHAN,    /* stands in, for one host, for a hub that was lost */
    FT_HUB_UNREACHED, /* stands in for one that may be alive, but was never reached */
};

/* Starts the hub's thread, and returns the socket for this host's agent. LISTENER may be -1. */
int ft_hub_start(enum ft_hub_scope scope, int listener);

/* The rest is for the hub's own files. */

struct ft_peer {
    struct ft_link link;
    char host[FT_HOST_SIZE];
    bool joined;
    bool exited;
    bool silent; /* for too long, or for good */
    bool awaited;
    json_t *beat; /* its latest */
};

struct ft_hub {
    enum ft_hub_scope scope;
    struct ft_peer **peers;
    size_t count;
    bool failed;
};

extern struct ft_hub ft_hub;

#define FT_EACH_PEER(peer)                                                                         \
    for (size_t peer##_at = 0, peer##_once = 1; peer##_at < ft_hub.count;                          \
         peer##_at++, peer##_once = 1)                                                             \
        for (struct ft_peer *peer = ft_hub.peers[peer##_at]; peer##_once && peer->joined;          \
             peer##_once = 0)

/* Both take their argument. */
void ft_hub_broadcast(json_t *message);
void ft_hub_fail(json_t *cause);

/* Has every host save its files, and says why. */
void ft_hub_suspect(const char *reason);

/* round.c: one rescue of the whole job. */
void ft_round_order(struct ft_peer *peer);
void ft_round_done(struct ft_peer *peer, const json_t *message);
void ft_round_progress(void);
void ft_round_tick(void);
bool ft_round_is_running(void);

/* hangs.c: timeouts, and suspicion. */
void ft_hangs_beat(const json_t *beat);
void ft_hangs_tick(void);

/* deadlock.c: proof. */
void ft_deadlock_beat(const struct ft_peer *peer, const json_t *beat);
void ft_deadlock_tell(const json_t *message);
void ft_deadlock_tick(void);
