#include "tools/guardian/hub.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "store/log.h"

#define TIME_TO_JOIN (5 * FT_SECOND)

struct ft_hub ft_hub;

static int listener = -1;

void ft_hub_broadcast(json_t *message)
{
    FT_EACH_PEER (peer)
        ft_link_send(&peer->link, message);
    json_decref(message);
}

static struct ft_peer *add_peer(int fd)
{
    struct ft_peer **peers = reallocarray(ft_hub.peers, ft_hub.count + 1, sizeof(void *));
    struct ft_peer *peer = peers ? calloc(1, sizeof *peer) : NULL;

    ft_hub.peers = peers ? peers : ft_hub.peers;
    if (!peer) {
        close(fd);
        return NULL;
    }
    ft_link_open(&peer->link, fd);
    return ft_hub.peers[ft_hub.count++] = peer;
}

/* Strangers cannot crowd the hosts out: the oldest of them makes room. */
static void accept_peers(void)
{
    size_t strangers = 0;
    int fd;

    for (int i = 0; i < 512 && (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++)
        add_peer(fd);
    for (size_t i = ft_hub.count; i-- > 0;)
        if (!ft_hub.peers[i]->link.trusted && ++strangers > 2048)
            ft_hub.peers[i]->link.broken = true;
}

static void greet(struct ft_peer *peer, const json_t *message)
{
    if (!ft_link_secret_matches(ft_json_get(message, "secret"), ft_guardian.job.secret)) {
        ft_link_close(&peer->link);
        return;
    }
    peer->link.trusted = true;
    snprintf(peer->host, sizeof peer->host, "%s", ft_json_get(message, "host"));
    ft_link_send_new(&peer->link,
                     json_pack("{ss ss}", "type", "welcome", "secret", ft_guardian.job.hub_secret));
}

static void handle(struct ft_peer *peer, json_t *message)
{
    if (!peer->link.trusted) {
        greet(peer, message);
    } else if (ft_json_is(message, "type", "join")) {
        peer->joined = true; /* a host with several routes greets on each, and joins on one */
        ft_round_order(peer);
    } else if (ft_json_is(message, "type", "beat")) {
        json_decref(peer->beat);
        peer->beat = json_incref(message);
        ft_hangs_beat(message);
        ft_deadlock_beat(peer, message);
    } else if (ft_json_is(message, "type", "failed")) {
        ft_hub_fail(json_incref(json_object_get(message, "cause")));
    } else if (ft_json_is(message, "type", "progress")) {
        ft_round_progress();
    } else if (ft_json_is(message, "type", "done")) {
        ft_round_done(peer, message);
    } else if (ft_json_is(message, "type", "exited")) {
        peer->exited = true;
    } else if (ft_json_is(message, "type", "tell")) {
        ft_deadlock_tell(message);
    }
}

static void watch_silence(struct ft_peer *peer)
{
    bool silent =
        peer->link.broken || ft_stopwatch_read(&peer->link.silence) > ft_guardian_silence();
    char reason[200];

    if (silent && !peer->silent && !peer->exited && !ft_hub.failed) {
        snprintf(reason, sizeof reason, "host %s has stopped answering", peer->host);
        ft_hub_suspect(reason);
    }
    peer->silent = silent;
}

static void drop_strangers(void)
{
    size_t kept = 0;

    for (size_t i = 0; i < ft_hub.count; i++) {
        struct ft_peer *peer = ft_hub.peers[i];

        if (peer->joined ||
            (!peer->link.broken && ft_stopwatch_read(&peer->link.silence) < TIME_TO_JOIN)) {
            ft_hub.peers[kept++] = peer;
        } else {
            ft_link_close(&peer->link);
            json_decref(peer->beat);
            free(peer);
        }
    }
    ft_hub.count = kept;
}

static void tick(void)
{
    static int64_t last_beat;
    static bool completed;
    bool all_exited = ft_hub.peers[0]->exited;

    drop_strangers();
    FT_EACH_PEER (peer) {
        watch_silence(peer);
        all_exited &= peer->exited || peer->silent;
    }
    ft_round_tick();
    if (!ft_hub.failed) {
        ft_hangs_tick();
        ft_deadlock_tick();
    }
    if (all_exited && !completed && !ft_round_is_running()) {
        completed = true;
        /* This host's agent ends the process, so it hears last. */
        for (size_t i = ft_hub.count; i-- > 0;)
            ft_link_send_new(&ft_hub.peers[i]->link, json_pack("{ss}", "type", "complete"));
    }
    if (ft_now() - last_beat > FT_SECOND / 2) {
        last_beat = ft_now();
        ft_hub_broadcast(json_pack("{ss}", "type", "beat"));
    }
}

static void *serve(void *unused)
{
    struct pollfd *polled = NULL;

    for (;;) {
        size_t count = ft_hub.count;

        free(polled);
        polled = calloc(count + 1, sizeof *polled);
        if (!polled)
            return unused;
        for (size_t i = 0; i < count; i++)
            polled[i] = ft_link_poll(&ft_hub.peers[i]->link);
        polled[count] = (struct pollfd){.fd = listener, .events = POLLIN};
        poll(polled, count + 1, ft_round_is_running() ? 10 : ft_guardian_tick_ms());
        for (size_t i = 0; i < count; i++) {
            struct ft_peer *peer = ft_hub.peers[i];

            if (polled[i].revents)
                ft_link_pump(&peer->link);
            for (json_t *message; polled[i].revents && (message = ft_link_receive(&peer->link));
                 json_decref(message))
                handle(peer, message);
        }
        if (polled[count].revents)
            accept_peers();
        tick();
    }
}

int ft_hub_start(enum ft_hub_scope scope, int listening)
{
    struct ft_peer *local;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        !(local = add_peer(ends[0])))
        return -1;
    local->link.trusted = local->joined = true;
    memcpy(local->host, ft_guardian.host, sizeof local->host);
    ft_hub.scope = scope;
    listener = listening;
    ft_guardian_thread(serve, NULL);
    return ends[1];
}
