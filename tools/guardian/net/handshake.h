/* How the hub and a host prove to each other that they know the job's secret. Neither sends it, and
 * the hub proves itself first. Each step is a line:
 *
 *     host:  a challenge, and its name
 *     hub:   its proof for that challenge, and one of its own
 *     host:  its proof for that one
 *
 * A wrong proof breaks the link. Call these after each ft_link_pump, until the link is trusted. */
#pragma once

#include "common/protocol.h"
#include "tools/guardian/net/link.h"

/* Zeroed, it has not begun. */
struct ft_handshake {
    const char *host;
    char challenge[FT_SECRET_SIZE]; /* this end's */
};

void ft_handshake_as_host(struct ft_handshake *handshake, struct ft_link *link, const char *secret,
                          const char *host);
/* Once the link is trusted, the handshake has the host's name. */
void ft_handshake_as_hub(struct ft_handshake *handshake, struct ft_link *link, const char *secret);
