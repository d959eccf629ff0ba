#include "tools/guardian/agent/worker.h"

#include "common/deadlines.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/agent/keeper.h"
#include "tools/guardian/agent/mirroring.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/core/guardian.h"
#include "tools/policy/policy.h"
#include "tools/report/describe.h"
#include "tools/report/report.h"
#include "tools/rescue/dependents.h"
#include "tools/rescue/records.h"
#include "tools/rescue/references.h"
#include "tools/restart/copies.h"

static _Atomic bool busy;
static enum ft_task current;
static struct ft_run
    result; /* a hub can be lost, or give up waiting, before it has written it down */
static struct ft_run earlier; /* the latest entry for each of this host's files */
static bool unfinished;

static bool has_drained(const struct ft_local *rank)
{
    return rank->dying || rank->slot->drained ||
           (rank->slot->stopped != rank->slot->stop && !rank->slot->sealed);
}

/* Their logs are among the companions. */
static void drain_ranks(void)
{
    int64_t deadline = ft_now() + FT_WAIT_DRAIN(ft_guardian_timeout());

    FT_EACH_RANK (rank) {
        rank->slot->drain = true;
        ft_slot_ring(rank->slot);
    }
    while (!ft_ranks_all(has_drained) && ft_now() < deadline)
        ft_sleep(FT_MILLISECOND / 5);
}

static void run_policies(enum ft_occasion occasion, struct ft_run *news)
{
    struct ft_manifest host = ft_heartbeat_describe();
    struct ft_run results = {0};
    struct ft_rescue rescue = {.occasion = occasion,
                               .folder = ft_guardian.folder,
                               .target = ft_guardian.job.settings.work_dir,
                               .host = &host,
                               .timeout = ft_guardian_timeout(),
                               .is_only_host = !ft_guardian.job.many_hosts,
                               .earlier = earlier.files,
                               .before = &earlier,
                               .on_saved = occasion == FT_ON_FAILURE ? drain_ranks : NULL,
                               /* Hydra kills them only once this host's output has closed. */
                               .on_wait = ft_ranks_let_go_of_stderr};

    ft_policies_on_host(&(struct ft_event){.occasion = occasion,
                                           .settings = &ft_guardian.job.settings,
                                           .folder = ft_guardian.folder,
                                           .rescue = &rescue});
    if (occasion == FT_ON_SUCCESS)
        ft_rescue_withdraw(&rescue);
    ft_rescue_tell(&rescue, &results);
    ft_report_overlay(&earlier, &results);
    ft_run_add_results(news, &results);
    ft_run_free(&results);
    unfinished = rescue.unfinished;
    ft_rescue_end(&rescue);
    ft_manifest_free(&host);
}

/* Until the report tells where the files are, `ftshim recover` needs their journals to do so. */
static void report(struct ft_run *news, bool aloud)
{
    bool stored = !(news->outcome || ft_run_has_results(news)) || ft_guardian_report(news, NULL);

    ft_dependents_mark(news->files);
    if (aloud || unfinished)
        ft_describe_log_files(news);
    unfinished |= !stored && news->files.count;
    ft_run_free(news);
}

static void remove_reserve(void)
{
    if (ft_guardian.job.founder == 0)
        unlink(ft_format("%s/" FT_RESERVE, ft_guardian.folder));
}

static void remove_claims(void)
{
    if (ft_guardian.job.founder == 0 && !unfinished)
        ft_report_forget_claims(ft_guardian.folder);
}

/* What is in the run's folder is the restart point of a job that has failed. */
static void clean(bool has_failed)
{
    struct ft_manifest host = ft_heartbeat_describe();

    if (!unfinished) {
        ft_records_clean(ft_guardian.folder, ft_guardian.host, host.states);
        ft_records_clean_keeps(host.keeps, has_failed ? ft_guardian.folder : NULL);
    }
    if (!has_failed && ft_keeper_files() && ft_mirroring_state().number)
        ft_copies_remove(ft_guardian.folder, ft_guardian.host, NULL);
    ft_manifest_free(&host);
}

/* Slurm kills a guardian with its host's last task. Elsewhere it can keep its records until it is
 * sure that no rank on another host will fail. */
static void succeed(void)
{
    struct ft_run news = {0};

    run_policies(FT_ON_SUCCESS, &news);
    remove_reserve();
    if (ft_guardian.job.founder == 0) {
        news.outcome = FT_RUN_COMPLETED;
        news.ended = ft_wall_time();
    }
    report(&news, false);
    if (!ft_guardian.job.many_hosts || getenv("SLURM_STEP_ID"))
        clean(false);
    if (!ft_guardian.job.many_hosts)
        remove_claims();
    ft_heartbeat_end(unfinished);
}

static void mop_up(void)
{
    struct ft_run run;
    bool has_news;

    run_policies(FT_ON_DEATH, &result);
    has_news = ft_run_has_results(&result);
    report(&result, true);
    if (has_news && !ft_guardian_is_large() &&
        ft_references_add_restart_point(&run, ft_guardian.folder) == 0)
        ft_run_free(&run);
    remove_reserve();
    clean(true);
    ft_heartbeat_end(unfinished);
}

static void *work(void *unused)
{
    struct ft_run news = {0};

    ft_heartbeat_busy(true);
    ft_mirroring_pause(current == FT_TASK_SUCCEED);
    ft_keeper_pause();
    if (current == FT_TASK_RESCUE) {
        run_policies(FT_ON_FAILURE, &result);
    } else if (current == FT_TASK_SAVE) {
        run_policies(FT_ON_SUSPICION, &news);
        report(&news, true);
    } else if (current == FT_TASK_SUCCEED) {
        succeed();
    } else if (current == FT_TASK_MOP_UP) {
        mop_up();
    } else {
        clean(false);
        remove_claims();
    }
    if (current == FT_TASK_RESCUE || current == FT_TASK_SAVE)
        ft_mirroring_resume();
    if (current == FT_TASK_SAVE)
        ft_keeper_resume();
    ft_heartbeat_busy(false);
    busy = false;
    ft_guardian_wake();
    return unused;
}

void ft_worker_start(enum ft_task task)
{
    current = task;
    busy = true;
    ft_guardian_thread(work, NULL);
}

bool ft_worker_is_busy(void)
{
    return busy;
}

bool ft_worker_is_settled(void)
{
    FT_EACH (entry, earlier.files)
        if (current != FT_TASK_MOP_UP &&
            (entry->source_unsound ||
             (entry->state != FT_FILE_FLUSHED && entry->state != FT_FILE_CLOSED &&
              ft_same(entry->destination, entry->source))))
            return false;
    return !unfinished && !ft_run_has_results(&result);
}

const struct ft_run *ft_worker_result(void)
{
    return &result;
}

void ft_worker_acknowledge(void)
{
    ft_run_free(&result);
}
