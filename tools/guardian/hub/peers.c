#include "tools/guardian/hub/peers.h"

#include <sys/socket.h>

#include "common/deadlines.h"
#include "tools/guardian/core/guardian.h"

enum { MOST_AT_ONCE = 512, MOST_STRANGERS = 2048 };

struct ft_hub ft_hub;

struct ft_peer *ft_peers_add(int fd)
{
    FT_APPEND(ft_hub.peers, (struct ft_peer){0});
    ft_link_open(&ft_hub.peers.items[ft_hub.peers.count - 1].link, fd);
    return &ft_hub.peers.items[ft_hub.peers.count - 1];
}

/* Strangers cannot crowd the hosts out: the oldest of them makes room. */
void ft_peers_accept(int listener)
{
    size_t strangers = 0;
    int fd;

    for (int i = 0; i < MOST_AT_ONCE && (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         i++)
        ft_peers_add(fd);
    for (size_t i = ft_hub.peers.count; i-- > 0;)
        if (!ft_hub.peers.items[i].link.trusted && ++strangers > MOST_STRANGERS)
            ft_hub.peers.items[i].link.broken = true;
}

void ft_peers_greet(struct ft_peer *peer)
{
    ft_handshake_as_hub(&peer->handshake, &peer->link, ft_guardian.job.secret);
    if (peer->link.trusted)
        peer->host = peer->handshake.host;
}

void ft_peers_drop_strangers(void)
{
    size_t kept = 0;

    FT_EACH (peer, ft_hub.peers)
        if (peer->joined ||
            (!peer->link.broken && ft_stopwatch_read(&peer->link.silence) < FT_WAIT_JOIN)) {
            ft_hub.peers.items[kept++] = *peer;
        } else {
            ft_link_close(&peer->link);
            ft_message_free(&peer->beat);
        }
    ft_hub.peers.count = kept;
}

void ft_peers_broadcast(struct ft_message message)
{
    for (size_t i = ft_hub.peers.count; i-- > 0;)
        if (ft_hub.peers.items[i].joined)
            ft_link_send(&ft_hub.peers.items[i].link, &message);
}
