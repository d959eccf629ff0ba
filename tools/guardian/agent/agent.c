#include "tools/guardian/agent/agent.h"

#include "common/deadlines.h"
#include "common/log.h"
#include "tools/guardian/agent/admission.h"
#include "tools/guardian/agent/census.h"
#include "tools/guardian/agent/details.h"
#include "tools/guardian/agent/evidence.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/agent/mirroring.h"
#include "tools/guardian/agent/stages.h"
#include "tools/guardian/agent/uplink.h"
#include "tools/guardian/agent/worker.h"
#include "tools/guardian/core/guardian.h"

static struct ft_agent agent;

static struct {
    bool beats_for_others;
    int64_t hosts, heard;
} hub;

static void note_beat(const struct ft_message *beat)
{
    hub.beats_for_others = beat->beats_for_others;
    hub.hosts = beat->number;
    hub.heard = ft_now();
    FT_EACH_RANK (rank)
        if (rank->number == 0 &&
            !atomic_exchange(&rank->slot->needs_mailbox, beat->needs_mailbox) &&
            beat->needs_mailbox)
            ft_slot_ring(rank->slot);
}

static void obey(const struct ft_message *message)
{
    if (message->type == FT_SAYS_BEAT)
        note_beat(message);
    else if (message->type == FT_SAYS_SURVEY)
        ft_census_begin_survey(message);
    else if (message->type == FT_SAYS_SYNC || message->type == FT_SAYS_SYNCED)
        ft_mirroring_obey(message);
    else if (message->type == FT_SAYS_COUNT)
        ft_census_count(message);
    else
        ft_stages_obey(&agent, message);
}

/* What was sent before there was a hub, or to another one, is lost. */
static void tell_new_hub(void)
{
    FT_EACH_RANK (rank)
        rank->exception_is_told = false;
    ft_stages_tell_exceptions();
    if (agent.cause)
        ft_stages_fail(&agent, agent.cause);
    if (agent.stage == FT_STAGE_EXITED)
        ft_uplink_send((struct ft_message){.type = FT_SAYS_EXITED});
}

static void listen_to_hub(void)
{
    if (ft_uplink_poll())
        tell_new_hub();
    for (struct ft_message message; ft_link_receive(&ft_uplink, &message);
         ft_message_free(&message))
        obey(&message);
    if (ft_heartbeat_was_questioned())
        ft_uplink_send((struct ft_message){.type = FT_SAYS_QUESTIONED});
}

/* An exception is told before the failure that it leads to. */
static void tell_failures(void)
{
    for (bool more = true; more;) {
        const struct ft_cause *cause = ft_evidence_next_failure();

        ft_stages_tell_exceptions();
        if (cause && agent.stage != FT_STAGE_RELEASED && agent.stage != FT_STAGE_MOPPING_UP)
            ft_stages_fail(&agent, cause);
        more = cause;
    }
}

/* Sends the beats that are due, and returns how long to sleep. A healthy job should not notice. */
static int64_t keep_time(void)
{
    static int64_t last_beat;
    static bool was_calm;
    int64_t timeout = ft_guardian_timeout();
    bool calm = ft_census_look();

    calm &= !ft_census_advance_survey() && agent.stage == FT_STAGE_WATCHING && !agent.cause &&
            !agent.save_at && !ft_worker_is_busy();
    if (calm != was_calm || ft_now() - last_beat >= (calm ? FT_CALM_BEAT(timeout)
                                                          : ft_guardian_beat(&ft_guardian.job))) {
        last_beat = ft_now();
        ft_census_send_beat(calm);
    }
    was_calm = calm;
    ft_heartbeat_tick(ft_uplink_is_remote() && !ft_uplink.broken && hub.beats_for_others &&
                          ft_now() - hub.heard < 2 * FT_HEARTBEAT &&
                          agent.stage == FT_STAGE_WATCHING,
                      hub.hosts);
    return !calm ? FT_TICK(timeout) / (ft_guardian_is_large() ? 1 : 2)
                 : FT_CALM_TICK(timeout) * (ft_guardian.job.many_hosts ? 1 : 2);
}

/* A hub that is out of reach must not keep this host's files from being saved. */
static void watch_remote_hub(void)
{
    static bool was_silent;
    bool reached = ft_uplink.fd >= 0;
    bool silent = reached && (ft_uplink.broken || ft_stopwatch_read(&ft_uplink.silence) >
                                                      FT_WAIT_SILENCE(ft_guardian_timeout()));
    bool rescuing = ft_stages_is_rescuing(&agent);
    bool exited = agent.stage == FT_STAGE_EXITED;
    bool unanswered = agent.cause && (silent || ft_stopwatch_read(&agent.unanswered) >
                                                    FT_WAIT_HUB(ft_guardian_timeout()));

    bool job_seems_healthy = !agent.failed && !agent.complete && agent.stage == FT_STAGE_WATCHING;
    bool hub_may_have_finished =
        ft_uplink.broken && ft_ranks && ft_ranks->slot->phase != FT_PHASE_RUNNING;
    bool needs_hub = rescuing || exited || ft_guardian.job.settings.hang_timeout;
    bool hub_is_lost = silent && (ft_uplink.broken || needs_hub);
    bool ended_without_hub = exited && !reached;

    if (silent && !was_silent && job_seems_healthy && !hub_may_have_finished) {
        ft_log_info("warning: host %s has stopped answering %s; saving the files, and leaving the "
                    "job alone",
                    ft_guardian.job.hub.host, ft_guardian.host);
        ft_stages_save(&agent);
    }
    was_silent = silent;
    if (!unanswered && !hub_is_lost && !ended_without_hub)
        return;
    FT_EACH_RANK (rank)
        rank->slot->hub_missed = !reached || unanswered;
    ft_uplink_go_alone();
    if (rescuing && !agent.cause)
        agent.cause = ft_cause_presumed(); /* the failure is known, but not to the new hub */
}

/* While it holds the ranks' standard error the launcher waits, and while it is busy stopped ranks
 * do. So a guardian that is stuck must end. */
static void give_up_if_stuck(void)
{
    bool waiting = ft_worker_is_busy() || agent.stage == FT_STAGE_REPORTED;

    if (ft_stopwatch_read(&agent.idle) < FT_WAIT_RESCUE(ft_guardian_timeout()) || !waiting ||
        !(ft_ranks_all(ft_ranks_is_gone) || agent.stage == FT_STAGE_RELEASED))
        return;
    ft_log_info("the rescue on %s made no progress within FTSHIM_TIMEOUT; the files stay where "
                "they are for `ftshim recover`",
                ft_guardian.host);
    close(STDERR_FILENO);
    _exit(1);
}

void ft_agent_run(void)
{
    for (enum ft_stage before = agent.stage; before != FT_STAGE_ENDING || agent.stage != before ||
                                             ft_worker_is_busy() || agent.order.type;) {
        int64_t pause = keep_time();

        ft_admission_wait(ft_link_poll(&ft_uplink),
                          before == agent.stage ? (int)(pause / FT_MILLISECOND) : 0);
        before = agent.stage;
        listen_to_hub();
        tell_failures();
        if (ft_uplink_is_remote())
            watch_remote_hub();
        ft_stages_advance(&agent);
        give_up_if_stuck();
    }
    _exit(0);
}
