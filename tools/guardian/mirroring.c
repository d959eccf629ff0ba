#include "tools/guardian/mirroring.h"

#include <errno.h>
#include <string.h>

#include "store/io.h"
#include "store/log.h"
#include "store/mirror.h"
#include "store/path.h"
#include "tools/guardian/presence.h"
#include "tools/rescue/rescue.h"

struct pass {
    json_t *identities; /* of the files that still exist */
    json_t *unmirrored; /* the paths of those that have no mirror yet */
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

    return !header->fault && header->epoch == record->identity &&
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
        ft_rescue_mirror_stem(mirror_stem, ft_guardian.folder, record, &error) < 0)
        return;
    json_object_set_new(pass->identities, ft_path_base(mirror_stem), json_true());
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
        json_object_set_new_nocheck(pass->unmirrored, record->path, json_true());
    ft_view_close(&view);
    ft_io_close(&fd);
}

/* The mirror of a file that was replaced stays until its successor has one. */
static void remove_if_orphaned(const char *stem, const struct ft_record *record, void *context)
{
    const struct pass *pass = context;

    if (!json_object_get(pass->identities, ft_path_base(stem)) &&
        !json_object_get(pass->unmirrored, record->path))
        ft_record_remove(stem);
}

static void run_pass(void)
{
    static bool warned;
    struct pass pass = {.identities = json_object(), .unmirrored = json_object()};
    json_t *host = ft_presence_describe();
    char mirrors[PATH_MAX];
    bool has_state = false;

    FT_EACH_JSON (state, json_object_get(host, "states")) {
        has_state |= access(json_string_value(state), F_OK) == 0;
        ft_rescue_each(json_string_value(state), ft_guardian.host, update, &pass);
    }
    if (pass.failed && !warned)
        ft_log_info("warning: the mirror is falling behind, and will be tried again: %s",
                    pass.error.text);
    warned |= pass.failed;
    /* Without its state, it is the fast path that has gone, and not the program's file. */
    if (has_state && ft_path_format(mirrors, &pass.error, "%s/mirror", ft_guardian.folder) == 0)
        ft_rescue_each(mirrors, ft_guardian.host, remove_if_orphaned, &pass);
    json_decref(pass.identities);
    json_decref(pass.unmirrored);
    json_decref(host);
}

static void *keep_mirrors(void *unused)
{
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
