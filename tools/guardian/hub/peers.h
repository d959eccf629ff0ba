/* The agents that a hub decides for, and the strangers that may prove to be such. The first is its
 * own host's. */
#pragma once

#include "tools/guardian/net/handshake.h"
#include "tools/guardian/net/link.h"

enum ft_hub_scope {
    FT_HUB_JOB,       /* rank 0's */
    FT_HUB_ORPHAN,    /* stands in, for one host, for a hub that was lost */
    FT_HUB_UNREACHED, /* stands in for one that may be alive, but was never reached */
};

struct ft_peer {
    struct ft_link link;
    struct ft_handshake handshake;
    const char *host;
    bool joined;
    bool exited;
    bool silent;            /* for too long, or for good */
    bool awaited;           /* by the round */
    int64_t heard;          /* when it last was, by the wall clock */
    struct ft_message beat; /* its latest */
};

struct ft_hub {
    enum ft_hub_scope scope;
    FT_LIST(, struct ft_peer) peers;
};

extern struct ft_hub ft_hub;

#define FT_EACH_PEER(peer)                                                                         \
    FT_EACH (peer, ft_hub.peers)                                                                   \
        if (peer->joined)

struct ft_peer *ft_peers_add(int fd);
void ft_peers_accept(int listener);
void ft_peers_greet(struct ft_peer *peer);
void ft_peers_drop_strangers(void);

/* This host's agent hears last, since it may end the process. */
void ft_peers_broadcast(struct ft_message message);
