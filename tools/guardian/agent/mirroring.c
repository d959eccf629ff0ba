#include "tools/guardian/agent/mirroring.h"

#include <string.h>

#include "common/hash.h"
#include "common/log.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/core/guardian.h"
#include "tools/rescue/records.h"
#include "tools/rescue/rescue.h"

struct pass {
    struct ft_rescue rescue;
    struct ft_map identities; /* of the files that still exist */
    struct ft_map unmirrored; /* the hashed paths of those that have no mirror yet */
    bool failed;
    struct ft_error error;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int pauses;

void ft_mirroring_pause(void)
{
    pauses++;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

void ft_mirroring_resume(void)
{
    pauses--;
}

static void update(const char *stem, const struct ft_record *record, void *context)
{
    struct pass *pass = context;
    int result;

    if (record->flags & FT_RECORD_IN_PLACE)
        return;
    ft_map_set(&pass->identities, record->identity, true);
    result = pauses ? 0 : ft_rescue_sync(&pass->rescue, stem, record, &pass->error);
    pass->failed |= result < 0;
    if (result <= 0)
        ft_map_set(&pass->unmirrored, XXH3_64bits(record->path, strlen(record->path)), true);
}

/* The mirror of a file that was replaced stays until its successor has one. */
static void remove_if_orphaned(const char *stem, const struct ft_record *record, void *context)
{
    const struct pass *pass = context;

    if (!ft_map_get(&pass->identities, record->identity) &&
        !ft_map_get(&pass->unmirrored, XXH3_64bits(record->path, strlen(record->path))))
        ft_record_remove(stem);
}

static void run_pass(void)
{
    static bool warned;
    struct ft_manifest host = ft_heartbeat_describe();
    struct pass pass = {.rescue = {.occasion = FT_ON_SYNC,
                                   .folder = ft_guardian.folder,
                                   .target = ft_guardian.job.settings.work_dir,
                                   .host = &host}};
    bool has_state = false;

    FT_EACH (state, host.states) {
        has_state |= access(*state, F_OK) == 0;
        ft_records_each(*state, ft_guardian.host, update, &pass);
    }
    if (pass.failed && !warned)
        ft_log_info("warning: the mirror is falling behind, and will be tried again: %s",
                    pass.error.text);
    warned |= pass.failed;
    /* Without its state, it is the fast path that has gone, and not the program's file. */
    if (has_state)
        ft_records_each(ft_records_mirrors(ft_guardian.folder, ft_guardian.host), ft_guardian.host,
                        remove_if_orphaned, &pass);
    ft_rescue_end(&pass.rescue);
    ft_map_clear(&pass.identities);
    ft_map_clear(&pass.unmirrored);
    ft_manifest_free(&host);
}

static void *keep_mirrors(void *unused)
{
    if (ft_guardian_is_large())
        ft_records_set_mirrors_apart(ft_guardian.folder, ft_guardian.host);
    for (int64_t due = ft_now();;) {
        due = (int64_t)ft_max(due + ft_guardian.job.settings.sync_interval,
                              ft_now() + FT_MILLISECOND);
        ft_sleep(due - ft_now());
        pthread_mutex_lock(&lock);
        if (!pauses)
            run_pass();
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void ft_mirroring_start(void)
{
    if (ft_guardian.job.settings.sync_interval)
        ft_guardian_thread(keep_mirrors, NULL);
}
