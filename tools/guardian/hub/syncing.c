#include "tools/guardian/hub/syncing.h"

#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/pacing.h"
#include "tools/guardian/hub/peers.h"
#include "tools/report/batch.h"

#define ASK_AGAIN (600 * FT_SECOND) /* a job can be given more time */

static struct ft_sync_order last;
static int64_t last_ordered;
static bool is_running;

static _Atomic int64_t time_limit;

static void *ask_for_time_limit(void *unused)
{
    for (;; ft_sleep(ASK_AGAIN))
        time_limit = ft_batch_time_limit(ft_guardian.base.batch_job);
    return unused;
}

/* The scheduler is asked only about a job that has something to mirror. */
static int64_t time_left(void)
{
    static bool has_asked;

    if (!has_asked)
        ft_guardian_thread(ask_for_time_limit, NULL);
    has_asked = true;
    return time_limit ? (int64_t)ft_max(time_limit, ft_wall_time()) - ft_wall_time() : FT_NONE;
}

void ft_syncing_tick(void)
{
    static int64_t began;
    struct ft_pacing pacing = {.interval = ft_guardian.job.settings.sync_interval};
    bool have_all_answered = true;
    bool has_failed = false;
    int64_t ranks = 0;

    began = began ? began : ft_now();
    FT_EACH_PEER (peer) {
        pacing.hosts++;
        ranks += peer->beat.census.ranks;
        have_all_answered &= peer->beat.sync.number == last.number || peer->silent || peer->exited;
        has_failed |= peer->beat.sync.has_failed || peer->beat.sync.number != last.number;
        ft_pacing_add(&pacing, &peer->beat.sync);
    }
    if (is_running && have_all_answered && last.has_point && !has_failed)
        ft_peers_broadcast((struct ft_message){.type = FT_SAYS_SYNCED, .sync_order = last});
    is_running &= !have_all_answered;
    if (is_running || !pacing.worst.estimate)
        return;
    pacing.elapsed = ft_now() - began;
    pacing.since_last = ft_now() - (last_ordered ? last_ordered : began);
    pacing.left = time_left();
    if (!ft_pacing_decide(&pacing, &(struct ft_sync_order){0}))
        return;
    last = (struct ft_sync_order){.number = ft_wall_time() / FT_MILLISECOND,
                                  .hosts = pacing.hosts,
                                  .bytes = pacing.worst.bytes,
                                  .has_point =
                                      pacing.worst.has_new_point && ranks == ft_guardian.job.ranks};
    ft_pacing_decide(&pacing, &last);
    last_ordered = ft_now();
    is_running = true;
    ft_peers_broadcast((struct ft_message){.type = FT_SAYS_SYNC, .sync_order = last});
}
