#include "tools/guardian/agent/uplink.h"

#include "common/log.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/hub.h"
#include "tools/guardian/net/network.h"

struct ft_link ft_uplink = {.fd = -1, .broken = true};

static _Atomic int found = -1;
static _Atomic bool remote;
static bool reached;
static bool fresh;

static void take(int fd)
{
    ft_link_close(&ft_uplink);
    ft_link_open(&ft_uplink, fd);
    ft_uplink.trusted = fresh = true;
}

static void *search(void *unused)
{
    int fd = -1;

    for (int64_t pause = FT_SECOND / 10; fd < 0 && remote;
         pause = (int64_t)ft_min(2 * pause, 30 * FT_SECOND)) {
        fd = ft_network_connect(&ft_guardian.job, ft_guardian.host);
        if (fd < 0) {
            ft_log_debug("%s cannot reach the guardian on %s, port %d", ft_guardian.host,
                         ft_guardian.job.hub.host, ft_guardian.job.hub.port);
            ft_sleep(pause);
        }
    }
    found = fd;
    ft_guardian_wake();
    return unused;
}

static int listen_for_hosts(struct ft_hub_address *address)
{
    struct ft_ports ports = ft_guardian.job.settings.ports;
    int fd = ft_network_listen(address, ports);
    const char *warning = ft_format("FTSHIM_PORTS: none from %d to %d is free on %s, so other "
                                    "hosts cannot tell it of a failure",
                                    ports.first, ports.last, ft_guardian.host);

    if (fd < 0 && ports.first) {
        ft_log_info("warning: %s", warning);
        ft_guardian_warn_in_report(warning);
    }
    return fd;
}

void ft_uplink_start(struct ft_hub_address *address)
{
    if (ft_guardian.job.founder == 0) {
        snprintf(address->host, sizeof address->host, "%s", ft_guardian.host);
        take(ft_hub_start(FT_HUB_JOB, ft_guardian.job.many_hosts ? listen_for_hosts(address) : -1));
    } else {
        remote = true;
        ft_guardian_thread(search, NULL);
    }
}

bool ft_uplink_poll(void)
{
    bool was_fresh;

    if (remote && !reached && found >= 0) {
        reached = true;
        take(found);
        ft_uplink_send((struct ft_message){.type = FT_SAYS_JOIN});
    }
    ft_link_pump(&ft_uplink);
    was_fresh = fresh;
    fresh = false;
    return was_fresh;
}

void ft_uplink_send(struct ft_message message)
{
    ft_link_send(&ft_uplink, &message);
}

bool ft_uplink_is_remote(void)
{
    return remote;
}

void ft_uplink_go_alone(void)
{
    remote = false;
    take(ft_hub_start(reached ? FT_HUB_ORPHAN : FT_HUB_UNREACHED, -1));
}
