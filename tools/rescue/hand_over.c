#include "tools/rescue/hand_over.h"

#include "common/io.h"
#include "common/path.h"
#include "tools/rescue/look.h"
#include "tools/rescue/staging.h"
#include "tools/rescue/writers.h"
#include "tools/restart/copies.h"
#include "tools/restart/intents.h"
#include "tools/restart/moment.h"
#include "tools/restart/needs.h"
#include "tools/restart/versions.h"

enum { SPARE_GENERATIONS = 2 };

const struct ft_timeline *ft_hand_over_timeline(struct ft_rescue *rescue)
{
    if (rescue->timeline.log)
        return &rescue->timeline;
    ft_file_log_read_local(&rescue->log, rescue->folder, rescue->host->host);
    ft_file_log_put_in_order(&rescue->log);
    ft_intents_check(&rescue->log);
    if (ft_rescue_may(rescue)->consumes_mirrors)
        rescue->copies = ft_copies_list(rescue->folder);
    FT_KEEP_LIST(rescue->copies);
    rescue->timeline = ft_timeline_of(&rescue->log);
    ft_moment_find(&rescue->timeline);
    FT_EACH (file, rescue->timeline.files)
        if ((*file)->last_path)
            ft_map_set(&rescue->logged, ft_hash_text((*file)->last_path, 0), (uintptr_t)*file);
    return &rescue->timeline;
}

static void give_up(struct ft_rescue *rescue, const char *path, const struct ft_error *error)
{
    ft_texts_add(&rescue->problems, ft_format("could not save the last complete version of %s: %s",
                                              path, error->text));
    rescue->unfinished = true;
}

static int publish(struct ft_staging *copy, const char *name, struct ft_error *error)
{
    return ft_staging_publish(copy,
                              &(struct ft_publication){.name = name,
                                                       .displaces = FT_DISPLACES_NONE,
                                                       .needs_its_name = true},
                              error);
}

/* Shards know an earlier commit only by its number, which the LAST act has. If that is still under
 * way, it is the first: the file as the program found it. */
static bool go_back_in_shards(struct ft_attempt *attempt, const struct ft_act *last)
{
    struct ft_commit commit = {.number = last->is_open ? 1 : last->modified, .length = last->bytes};

    if (last->is_open && last->logged->event.kind == FT_LOGGED_FLUSH)
        return false;
    return ft_view_go_back(&attempt->view, commit, &attempt->error) == 0;
}

/* Opens the view of the program's last commit, and returns whether a later one is ftshim's. */
static bool look_at_programs_commit(struct ft_attempt *attempt, const struct ft_act *last)
{
    const struct ft_commit *commit = &attempt->view.header.commit;

    ft_look_at_commit(attempt, FT_VIEW_LATEST);
    if (ft_attempt_verdict(attempt).version != FT_VERSION_COMMIT ||
        commit->author == FT_AUTHOR_PROGRAM)
        return false;
    if (attempt->view.merge)
        return go_back_in_shards(attempt, last);
    while (ft_attempt_verdict(attempt).version == FT_VERSION_COMMIT &&
           commit->author != FT_AUTHOR_PROGRAM)
        ft_look_at_commit(attempt, commit->number);
    return ft_attempt_verdict(attempt).version == FT_VERSION_COMMIT;
}

/* A file that was opened to be added to is worth most as it was last flushed. */
static bool is_mostly_overwritten(struct ft_attempt *attempt)
{
    struct ft_blockset blocks = {0};
    uint64_t overwritten = 0;

    ft_view_differences(&attempt->view, &blocks);
    for (struct ft_range run = {0}; ft_blockset_next(&blocks, FT_MEBIBYTE, &run);)
        overwritten += run.end - run.start;
    ft_blockset_free(&blocks);
    return attempt->view.length > 64 * FT_BLOCK && 2 * overwritten > attempt->view.length;
}

static int save_commit(struct ft_attempt *attempt, const char *name)
{
    struct stat like = {.st_mode = attempt->record.mode, .st_mtim.tv_nsec = UTIME_OMIT};
    struct ft_staging copy;

    ft_verifier_start(&attempt->rescue->verifier);
    if (ft_staging_write(&copy, &attempt->view, &like, name, ft_path_base(name), &attempt->error) <
        0)
        return -1;
    copy.is_synced = ft_look_through_verifier(attempt, copy.fd, copy.path) == 0;
    if (copy.is_synced && ft_attempt_verdict(attempt).state != FT_FILE_DAMAGED)
        return publish(&copy, name, &attempt->error);
    ft_staging_discard(&copy);
    return copy.is_synced ? 0 : -1;
}

void ft_hand_over_commit(struct ft_rescue *rescue, const char *stem, const struct ft_record *record)
{
    const struct ft_timeline *timeline = ft_hand_over_timeline(rescue);
    const struct ft_job_file *file =
        (void *)ft_map_get(&rescue->logged, ft_hash_text(record->path, 0));
    const struct ft_act *last = file ? file->last_write : NULL;
    struct ft_attempt attempt = ft_attempt_new(rescue, stem, record);
    const char *name;

    if (!last || !ft_act_has(last, FT_EVENT_JOURNALLED) || !file->path ||
        (last->is_open ? ft_act_has(last, FT_EVENT_FRESH) : !ft_act_has(last, FT_EVENT_STAYS_OPEN)))
        return;
    name = ft_versions_path(rescue->folder, timeline, last,
                            last->is_open ? FT_KEPT_BEFORE : FT_KEPT_AFTER);
    if (access(name, F_OK) < 0 && ft_look_open(&attempt) == 0) {
        ft_writers_await(&attempt);
        if (look_at_programs_commit(&attempt, last) &&
            (!file->is_log || is_mostly_overwritten(&attempt)) && save_commit(&attempt, name) < 0)
            give_up(rescue, record->path, &attempt.error);
    }
    ft_look_close(&attempt);
}

static void bring(struct ft_rescue *rescue, const struct ft_act *act, enum ft_kept_form form,
                  const char *folder)
{
    const char *name = ft_versions_path(folder, &rescue->timeline, act, form);
    struct ft_staging copy;
    struct ft_error error;
    struct stat status;

    /* An undo file grows for as long as its act goes on. */
    FT_EACH (keep, rescue->host->keeps) {
        const char *from = ft_format("%s/%s", *keep, ft_path_base(name));
        struct stat there;

        if (ft_same(from, name) || lstat(from, &status) < 0 ||
            (lstat(name, &there) == 0 && there.st_size == status.st_size))
            continue;
        unlink(name);
        if (ft_io_make_parents(name, true, &error) < 0 ||
            (link(from, name) < 0 && (ft_staging_copy(&copy, from, &status, name, &error) < 0 ||
                                      publish(&copy, name, &error) < 0)))
            give_up(rescue, act->logged->path, &error);
    }
}

void ft_hand_over_act(struct ft_rescue *rescue, const struct ft_act *act, const char *folder)
{
    for (enum ft_kept_form form = 0; form < FT_KEPT_AFTER; form++)
        bring(rescue, act, form, folder);
}

void ft_hand_over_versions(struct ft_rescue *rescue)
{
    const struct ft_timeline *timeline = ft_hand_over_timeline(rescue);
    const char *path =
        ft_format("%s/" FT_HOST_LOG, ft_versions_folder(rescue->folder, rescue->host->host));
    struct ft_error error;

    /* Those that this host knows to be needed come first. */
    for (int is_spare = 0; is_spare <= rescue->host->spans_hosts; is_spare++)
        FT_EACH (act, timeline->acts)
            if (is_spare ? !act->is_undone && ft_needs_bytes_of(timeline, act, SPARE_GENERATIONS)
                         : act->is_undone)
                ft_hand_over_act(rescue, act, rescue->folder);
    if (rescue->log.is_found && (timeline->files.count || rescue->host->spans_hosts) &&
        (ft_io_make_parents(path, true, &error) < 0 ||
         ft_file_log_save(&rescue->log, path, true, &error) < 0)) {
        ft_texts_add(&rescue->problems, error.text);
        rescue->unfinished = true;
    }
}
