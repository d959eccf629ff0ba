#include "tools/guardian/worker.h"

#include <stdlib.h>

#include "store/log.h"
#include "store/path.h"
#include "tools/guardian/mirroring.h"
#include "tools/guardian/presence.h"
#include "tools/policy/policy.h"
#include "tools/run/words.h"

static _Atomic bool busy;
static enum ft_task current;
static json_t *result;
static json_t *earlier; /* the latest entry for each of this host's files */
static bool unfinished;

static void remember(json_t *files)
{
    json_t *all = json_object();
    json_t *lists[] = {earlier, files};
    const char *source;
    json_t *latest;

    for (size_t i = 0; i < FT_COUNT(lists); i++)
        FT_EACH_JSON (entry, lists[i])
            json_object_set_new(all, ft_json_get(entry, "source"), json_deep_copy(entry));
    json_decref(earlier);
    earlier = json_array();
    json_object_foreach (all, source, latest)
        json_array_append(earlier, latest);
    json_decref(all);
}

static json_t *run_policies(enum ft_occasion occasion)
{
    json_t *host = ft_presence_describe();
    struct ft_rescue rescue = {.occasion = occasion,
                               .folder = ft_guardian.folder,
                               .target = ft_guardian.job.settings.work_dir,
                               .host = ft_guardian.host,
                               .patience = ft_guardian.job.settings.timeout,
                               .earlier = earlier};
    json_t *news = json_object();

    ft_rescue_begin(&rescue);
    ft_policies_on_host(&(struct ft_event){.occasion = occasion,
                                           .settings = &ft_guardian.job.settings,
                                           .folder = ft_guardian.folder,
                                           .rescue = &rescue,
                                           .host = host});
    if (occasion == FT_ON_SUCCESS)
        ft_rescue_withdraw(&rescue);
    remember(rescue.files);
    if (json_array_size(rescue.files))
        json_object_set(news, "files", rescue.files);
    if (json_array_size(rescue.problems))
        json_object_set(news, "problems", rescue.problems);
    unfinished = rescue.unfinished;
    ft_rescue_end(&rescue);
    json_decref(host);
    return news;
}

/* A hub can be lost, or give up waiting, before it has written the results down. */
static void hold(json_t *news)
{
    const char *key;
    json_t *list;

    if (!result)
        result = json_object();
    json_object_foreach (news, key, list)
        json_array_extend(ft_json_list(result, key), list);
    json_decref(news);
}

/* Until the report tells where the files are, `ftshim recover` needs their journals to do so. */
static void report(json_t *news, bool aloud)
{
    json_t *stored = json_object_size(news) ? ft_guardian_report(json_incref(news)) : json_object();

    if (aloud || unfinished)
        ft_words_log_files(json_object_get(news, "files"));
    unfinished |= !stored && json_object_get(news, "files");
    json_decref(stored);
    json_decref(news);
}

static void remove_reserve(void)
{
    char path[PATH_MAX];
    struct ft_error ignored;

    if (ft_guardian.job.founder == 0 &&
        ft_path_format(path, &ignored, "%s/" FT_RESERVE, ft_guardian.folder) == 0)
        unlink(path);
}

static void remove_claims(void)
{
    if (ft_guardian.job.founder == 0 && !unfinished)
        ft_report_forget_claims(ft_guardian.folder);
}

static void clean(void)
{
    json_t *host = ft_presence_describe();

    if (!unfinished)
        ft_rescue_clean(ft_guardian.folder, ft_guardian.host, json_object_get(host, "states"));
    json_decref(host);
}

/* Slurm kills a guardian with its host's last task. Elsewhere it can keep its records until it is
 * sure that no rank on another host will fail. */
static void succeed(void)
{
    json_t *news = run_policies(FT_ON_SUCCESS);

    remove_reserve();
    if (ft_guardian.job.founder == 0)
        json_object_update_new(news, json_pack("{ss so}", "outcome", "completed", "ended",
                                               ft_json_time(ft_wall_time())));
    report(news, false);
    if (!ft_guardian.job.many_hosts || getenv("SLURM_STEP_ID"))
        clean();
    if (!ft_guardian.job.many_hosts)
        remove_claims();
    ft_presence_end(unfinished);
}

static void mop_up(void)
{
    hold(run_policies(FT_ON_DEATH));
    report(ft_worker_result(), true);
    ft_worker_acknowledge();
    remove_reserve();
    clean();
    ft_presence_end(unfinished);
}

static void *work(void *unused)
{
    ft_presence_busy(true);
    ft_mirroring_pause();
    if (current == FT_TASK_RESCUE) {
        hold(run_policies(FT_ON_FAILURE));
    } else if (current == FT_TASK_SAVE) {
        report(run_policies(FT_ON_SUSPICION), true);
    } else if (current == FT_TASK_SUCCEED) {
        succeed();
    } else if (current == FT_TASK_MOP_UP) {
        mop_up();
    } else {
        clean();
        remove_claims();
    }
    if (current == FT_TASK_RESCUE || current == FT_TASK_SAVE)
        ft_mirroring_resume();
    ft_presence_busy(false);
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
    FT_EACH_JSON (entry, current == FT_TASK_MOP_UP ? NULL : earlier)
        if (!ft_json_is(entry, "state", "flushed") && !ft_json_is(entry, "state", "closed") &&
            ft_json_is(entry, "destination", ft_json_get(entry, "source")))
            return false;
    return !unfinished && !json_object_size(result);
}

json_t *ft_worker_result(void)
{
    return result ? json_deep_copy(result) : json_object();
}

void ft_worker_acknowledge(void)
{
    json_object_clear(result);
}
