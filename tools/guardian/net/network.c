#include "tools/guardian/net/network.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "tools/guardian/net/handshake.h"
#include "tools/guardian/net/link.h"

enum { MOST_ADDRESSES = FT_COUNT(((struct ft_hub_address *)0)->addresses) };

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void list_addresses(struct ft_hub_address *list)
{
    struct ifaddrs *interfaces = NULL;

    getifaddrs(&interfaces);
    for (const struct ifaddrs *at = interfaces; at && list->count < MOST_ADDRESSES;
         at = at->ifa_next) {
        const union address *address = (const union address *)at->ifa_addr;

        if (!address || !(at->ifa_flags & IFF_UP) || (at->ifa_flags & IFF_LOOPBACK))
            continue;
        if (address->any.sa_family == AF_INET)
            list->addresses[list->count++] =
                (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address->v4.sin_addr.s_addr}};
        else if (address->any.sa_family == AF_INET6 &&
                 !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))
            list->addresses[list->count++] = address->v6.sin6_addr;
    }
    freeifaddrs(interfaces);
}

/* Port 0 is any free one. */
static int listen_on(uint16_t port)
{
    in_port_t number = htons(port);
    union address any = {.v6 = {.sin6_family = AF_INET6, .sin6_port = number}};
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){false}, sizeof(int));
    } else {
        fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        any.any.sa_family = AF_INET;
    }
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){port != 0}, sizeof(int));
    if (bind(fd, &any.any, sizeof any) < 0 || listen(fd, SOMAXCONN) < 0)
        ft_io_close(&fd);
    return fd;
}

int ft_network_listen(struct ft_hub_address *address, struct ft_ports ports)
{
    union address bound = {0};
    socklen_t length = sizeof bound;
    int fd = -1;

    for (int port = ports.first; fd < 0 && port <= ports.last; port++)
        fd = listen_on(port);
    if (getsockname(fd, &bound.any, &length) < 0) {
        ft_io_close(&fd);
        return -1;
    }
    address->port = ntohs(bound.v4.sin_port);
    list_addresses(address);
    return fd;
}

static int start_connecting(const struct in6_addr *host, uint16_t port)
{
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(host);
    union address address = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *host}};
    int fd = socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (is_v4)
        address.v4 = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {host->s6_addr32[3]}};
    (void)!connect(fd, &address.any, sizeof address); /* the first read tells how it went */
    return fd;
}

/* An address that this host has too, such as a container bridge's, leads to the wrong host. */
static bool is_own(const struct ft_hub_address *own, const struct in6_addr *address)
{
    for (int i = 0; i < own->count; i++)
        if (memcmp(&own->addresses[i], address, sizeof *address) == 0)
            return true;
    return false;
}

static int start_all(const struct ft_job *job, struct ft_link *links)
{
    struct ft_hub_address own = {0};
    int count = 0;

    list_addresses(&own);
    for (int allow_own = 0; allow_own <= 1 && !count; allow_own++)
        for (int i = 0; i < job->hub.count; i++)
            if (allow_own || !is_own(&own, &job->hub.addresses[i]))
                ft_link_open(&links[count++],
                             start_connecting(&job->hub.addresses[i], job->hub.port));

    return count;
}

static bool shakes_hands(struct ft_handshake *handshake, struct ft_link *link,
                         const struct ft_job *job, const char *host)
{
    ft_link_pump(link);
    ft_handshake_as_host(handshake, link, job->secret, host);
    return link->trusted && !link->broken;
}

int ft_network_connect(const struct ft_job *job, const char *host)
{
    struct ft_link links[MOST_ADDRESSES];
    struct pollfd polled[MOST_ADDRESSES];
    struct ft_handshake handshakes[MOST_ADDRESSES] = {{0}};
    int count = start_all(job, links);
    struct ft_stopwatch watch = {0};
    int found = -1;

    for (int i = 0; i < count; i++)
        ft_handshake_as_host(&handshakes[i], &links[i], job->secret, host);
    for (bool hope = true; hope && found < 0 && ft_stopwatch_read(&watch) < FT_WAIT_JOIN;) {
        hope = false;
        for (int i = 0; i < count; i++) {
            polled[i] = ft_link_poll(&links[i]);
            hope |= !links[i].broken;
        }
        poll(polled, count, hope ? 100 : 0);
        for (int i = 0; i < count && found < 0; i++)
            if (polled[i].revents && shakes_hands(&handshakes[i], &links[i], job, host)) {
                found = links[i].fd;
                links[i].fd = -1;
            }
    }
    for (int i = 0; i < count; i++)
        ft_link_close(&links[i]);
    return found;
}
