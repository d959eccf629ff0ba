#include "tools/guardian/hub/hub.h"

#include <sys/socket.h>

#include "common/deadlines.h"
#include "common/log.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/hangs.h"
#include "tools/guardian/hub/inquiry.h"
#include "tools/guardian/hub/round.h"
#include "tools/guardian/hub/stall.h"
#include "tools/guardian/hub/syncing.h"
#include "tools/guardian/hub/telling.h"
#include "tools/report/describe.h"

enum { STALL_TIMES = 10 }; /* its longest earlier pause */

static int listener = -1;
static bool has_standstill;
static unsigned suspicions; /* a bit for each ft_hang that has been warned of in this stillness */

static void suspect(const char *reason)
{
    ft_log_info("warning: %s; saving the files, and leaving the job alone", reason);
    ft_peers_broadcast((struct ft_message){.type = FT_SAYS_SAVE});
    ft_inquiry_start(FT_INQUIRY_FOR_WARNING);
    ft_guardian_warn_in_report(reason);
}

/* It takes MESSAGE. */
static void note_beat(struct ft_peer *peer, struct ft_message *message)
{
    ft_message_free(&peer->beat);
    peer->heard = ft_wall_time();
    peer->beat = *message;
    *message = (struct ft_message){0};
    if (!peer->beat.active)
        return;
    if (suspicions & 1U << FT_HANG_STALL && !ft_round_has_begun())
        ft_guardian_report(&(struct ft_run){.stalled_since = FT_NONE}, NULL);
    ft_stall_note_progress();
    suspicions &= 1U << FT_HANG_LONG_FINALIZE;
}

static void handle(struct ft_peer *peer, struct ft_message *message)
{
    switch (message->type) {
    case FT_SAYS_JOIN:
        peer->joined = true;
        ft_log_debug("host %s has joined", peer->host);
        ft_round_order(peer);
        break;
    case FT_SAYS_BEAT:
        note_beat(peer, message);
        break;
    case FT_SAYS_FAILED:
        if (message->cause)
            ft_round_fail(*message->cause, message->in_handler);
        break;
    case FT_SAYS_RAISED:
        if (message->exception)
            ft_telling_note_exception(message->exception);
        break;
    case FT_SAYS_RESULTS:
        ft_round_results(message);
        break;
    case FT_SAYS_QUESTIONED:
        ft_inquiry_start(FT_INQUIRY_FOR_USER);
        break;
    case FT_SAYS_SURVEYED:
        ft_inquiry_answer(peer->host, message);
        break;
    case FT_SAYS_PROGRESS:
        ft_round_progress();
        break;
    case FT_SAYS_DONE:
        ft_round_done(peer, message);
        break;
    case FT_SAYS_EXITED:
        peer->exited = true;
        break;

    default:
        break;
    }
}

static void watch_silence(struct ft_peer *peer)
{
    bool silent = peer->link.broken ||
                  ft_stopwatch_read(&peer->link.silence) > FT_WAIT_SILENCE(ft_guardian_timeout());

    if (silent && !peer->silent && !peer->exited && !ft_round_has_begun())
        suspect(ft_format("host %s has stopped answering", peer->host));
    peer->silent = silent;
}

static struct ft_census take_census(void)
{
    struct ft_census all = {0};

    FT_EACH_PEER (peer) {
        ft_hangs_add(&all, &peer->beat.census);
    }
    return all;
}

/* A shorter stall is only looked into, in case the job should be ended in it. */
static void watch_stall(const struct ft_census *all, int64_t still)
{
    int64_t patience = ft_guardian.job.settings.stall_warning;
    bool is_long =
        patience && ft_stall_exceeds(patience, STALL_TIMES) && all->finalized < all->ranks;

    if ((is_long || (all->waiting && ft_stall_exceeds(FT_WAIT_STALL, 2))) && ft_stall_declare())
        ft_inquiry_start(FT_INQUIRY_FOR_REPORT);
    if (!is_long || suspicions & 1U << FT_HANG_STALL)
        return;
    suspicions |= 1U << FT_HANG_STALL;
    suspect(ft_format("no rank has made progress for %s", ft_describe_duration(still)));
    ft_guardian_report(&(struct ft_run){.stalled_since = ft_stall_since()}, NULL);
}

static void watch_hangs(struct ft_census all)
{
    const struct ft_peer *lingering = NULL;
    bool all_are_idle = all.ranks;
    enum ft_hang finding;
    int64_t still;

    FT_EACH_PEER (peer) {
        all_are_idle &= !peer->beat.active || peer->silent;
        if (peer->beat.census.finalizing > peer->beat.census.left)
            lingering = peer;
    }
    still = ft_stall_watch(all_are_idle);
    has_standstill = all_are_idle || all.waiting;
    watch_stall(&all, still);
    finding = ft_hangs_judge(&ft_guardian.job, &all, still, ft_hub.scope == FT_HUB_ORPHAN);
    if (finding == FT_HANG_IN_FINALIZE && lingering && all.finalizing - all.left == 1)
        ft_round_fail(
            ft_cause_new(FT_CAUSE_FINALIZE_HANG, lingering->beat.census.lingering, lingering->host),
            false);
    else if (finding == FT_HANG_IN_FINALIZE || finding == FT_HANG_ANYWHERE)
        ft_round_fail(
            ft_cause_new(finding == FT_HANG_ANYWHERE ? FT_CAUSE_HANG : FT_CAUSE_FINALIZE_HANG,
                         FT_NONE, NULL),
            false);
    else if (finding != FT_HANG_NONE && !(suspicions & 1U << finding))
        suspect(ft_hangs_suspicion(finding, &all));
    suspicions |= 1U << finding;
}

static void watch_deadlocks(const struct ft_census *all)
{
    bool is_worth_asking = all->waiting && !ft_round_is_running() && !ft_round_has_ended_job();
    struct ft_conclusion finding = ft_inquiry_tick(is_worth_asking ? all->standstill | 1 : 0);

    if (finding.deadlock)
        ft_round_fail(*finding.deadlock, false);
    else if (finding.suspicion && !ft_round_has_begun())
        suspect(finding.suspicion);
}

static bool is_calm(void)
{
    bool calm = !ft_round_is_running() && !ft_inquiry_is_running();

    FT_EACH (peer, ft_hub.peers)
        calm &= peer->beat.calm || peer->silent;
    return calm;
}

/* Tells this host's heartbeat whom it no longer stands for, and every host that it is heard. */
static void beat(void)
{
    static int64_t last_beat;
    static bool needed_mailbox;
    struct ft_message message = {.type = FT_SAYS_BEAT,
                                 .beats_for_others =
                                     ft_hub.scope == FT_HUB_JOB && !ft_hub.peers.items[0].exited};
    struct ft_unheard_hosts unheard = {0};
    int64_t ranks = 0;

    FT_EACH_PEER (peer) {
        message.number++;
        ranks += peer->silent ? 0 : peer->beat.census.ranks;
        if (peer->silent && !peer->exited)
            FT_APPEND(unheard, (struct ft_unheard){peer->host, peer->heard});
    }
    message.needs_mailbox = ranks < ft_guardian.job.ranks;
    if (message.needs_mailbox != needed_mailbox ||
        ft_now() - last_beat >
            (is_calm() ? FT_CALM_BEAT(ft_guardian_timeout()) * 3 / 4 : FT_SECOND / 2)) {
        FT_KEEP_LIST(unheard);
        ft_guardian.unheard = unheard.count ? ft_keep(&unheard, sizeof unheard) : NULL;
        last_beat = ft_now();
        needed_mailbox = message.needs_mailbox;
        ft_peers_broadcast(message);
    } else {
        FT_CLEAR(unheard);
    }
}

/* With no other host to listen for, the agent's beats are enough to wake it. */
static int milliseconds_to_sleep(void)
{
    int64_t timeout = ft_guardian_timeout();

    if (ft_round_is_running())
        return ft_round_is_finishing() ? 1 : 10;
    if (!is_calm())
        return (int)(FT_TICK(timeout) / FT_MILLISECOND);
    return ft_guardian.job.many_hosts || has_standstill
               ? (int)(FT_CALM_TICK(timeout) / FT_MILLISECOND)
               : -1;
}

static void tick(void)
{
    static bool completed;
    bool all_exited = ft_hub.peers.items[0].exited;
    struct ft_census all = take_census();

    ft_peers_drop_strangers();
    FT_EACH_PEER (peer) {
        watch_silence(peer);
        all_exited &= peer->exited || peer->silent;
    }
    watch_deadlocks(&all);
    ft_round_tick();
    if (!ft_round_has_begun()) {
        watch_hangs(all);
        ft_syncing_tick();
    }
    if (all_exited && !completed && !ft_round_is_running()) {
        completed = true;
        ft_peers_broadcast((struct ft_message){.type = FT_SAYS_COMPLETE});
    }
    if (ft_guardian.job.many_hosts)
        beat();
}

static void listen_to(struct ft_peer *peer)
{
    ft_link_pump(&peer->link);
    if (!peer->link.trusted)
        ft_peers_greet(peer);
    for (struct ft_message message; peer->link.trusted && ft_link_receive(&peer->link, &message);
         ft_message_free(&message))
        handle(peer, &message);
}

static void *serve(void *unused)
{
    for (FT_LIST(, struct pollfd) polled = {0};; FT_CLEAR(polled)) {
        FT_EACH (peer, ft_hub.peers)
            FT_APPEND(polled, ft_link_poll(&peer->link));
        FT_APPEND(polled, (struct pollfd){.fd = listener, .events = POLLIN});
        poll(polled.items, polled.count, milliseconds_to_sleep());
        for (size_t i = 0; i + 1 < polled.count; i++)
            if (polled.items[i].revents)
                listen_to(&ft_hub.peers.items[i]);
        if (polled.items[polled.count - 1].revents)
            ft_peers_accept(listener);
        tick();
    }
    return unused;
}

int ft_hub_start(enum ft_hub_scope scope, int listening)
{
    struct ft_peer *local;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    local = ft_peers_add(ends[0]);
    local->link.trusted = local->joined = true;
    local->host = ft_guardian.host;
    ft_hub.scope = scope;
    listener = listening;
    ft_guardian_thread(serve, NULL);
    return ends[1];
}
