#include "tools/guardian/agent/mirroring.h"

#include <errno.h>
#include <string.h>

#include "common/hash.h"
#include "common/io.h"
#include "common/log.h"
#include "common/sys.h"
#include "store/mirror.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/core/guardian.h"
#include "tools/rescue/records.h"

struct pass {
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

static int bring_up(const char *mirror_stem, const char *stem, const struct ft_record *record,
                    struct ft_view *view, struct ft_error *error)
{
    struct ft_mirror mirror;
    int result;

    if (access(ft_guardian.job.settings.work_dir, W_OK) < 0)
        return ft_error_set(error, errno, "cannot use %s", ft_guardian.job.settings.work_dir);
    if (ft_io_make_parents(mirror_stem, true, error) < 0)
        return -1;
    if (ft_mirror_open(&mirror, mirror_stem, record, error) < 0) {
        if (!error->code) /* it is no good as a mirror, so start again */
            ft_record_remove(mirror_stem);
        return -1;
    }
    result =
        ft_mirror_stage(&mirror, view, stem, error) < 0 ? -1 : ft_mirror_commit(&mirror, error);
    if (result == 0 && mirror.changed)
        ft_log_debug("mirrored commit %lu of %s", view->header.commit.number, record->path);
    ft_mirror_close(&mirror);
    return result;
}

/* A last flush counts only once it has been verified. */
static bool is_fit(const struct ft_view *view, const char *stem, const struct ft_record *record)
{
    const struct ft_segment_header *header = &view->header;

    return !header->fault && !view->is_previous && header->epoch == record->identity &&
           !(header->commit.flags & FT_COMMIT_FINAL) && !ft_record_marked(stem) &&
           !((header->commit.flags & FT_COMMIT_CLOSED) &&
             ft_segment_file_changed(header, view->data_fd));
}

static void update(const char *stem, const struct ft_record *record, void *context)
{
    struct pass *pass = context;
    struct ft_view view = {.segment_fd = -1};
    char mirror_stem[PATH_MAX];
    struct ft_error error;
    struct stat status;
    bool mirrored = false;
    int fd;

    if ((record->flags & FT_RECORD_IN_PLACE) ||
        ft_records_mirror_stem(mirror_stem, ft_guardian.folder, record, &error) < 0)
        return;
    ft_map_set(&pass->identities, record->identity, true);
    fd = pauses ? -1 : ft_sys_open(record->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd >= 0 && ft_sys_fstat(fd, &status) == 0 && status.st_ino == record->inode &&
        ft_view_open(&view, stem, fd, FT_VIEW_LATEST, &error) == 0 && is_fit(&view, stem, record)) {
        mirrored = bring_up(mirror_stem, stem, record, &view, &error) == 0;
        if (!mirrored && error.code != ESTALE) {
            pass->failed = true;
            pass->error = error;
        }
    }
    if (!mirrored)
        ft_map_set(&pass->unmirrored, XXH3_64bits(record->path, strlen(record->path)), true);
    ft_view_close(&view);
    ft_io_close(&fd);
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
    struct pass pass = {0};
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
