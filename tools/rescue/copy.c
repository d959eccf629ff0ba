#include "tools/rescue/copy.h"

#include <errno.h>
#include <string.h>

#include "common/io.h"
#include "common/log.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/mirror.h"
#include "tools/rescue/entry.h"
#include "tools/rescue/history.h"
#include "tools/rescue/look.h"
#include "tools/rescue/names.h"
#include "tools/rescue/others.h"
#include "tools/rescue/plan.h"
#include "tools/rescue/point_copy.h"
#include "tools/rescue/pool.h"
#include "tools/rescue/records.h"
#include "tools/rescue/staging.h"

/* An earlier copy of this run's gives way to a newer one that is no worse. */
static bool supersedes_earlier(const struct ft_attempt *attempt)
{
    return ft_entry_copy_stands(&attempt->earlier) &&
           (ft_attempt_verdict(attempt).is_exact || !ft_entry_is_sound(&attempt->earlier));
}

static void describe_published(struct ft_attempt *attempt, const struct ft_publication *publication)
{
    const struct ft_entry *earlier = &attempt->earlier;
    struct ft_entry *entry = &attempt->entry;
    bool has_other_name = !ft_same(publication->destination, publication->name);

    ft_entry_describe(attempt, publication->destination);
    entry->provisional = ft_rescue_may(attempt->rescue)->is_provisional;
    entry->displaced = ft_text(publication->displaced);
    if (publication->supersedes && !*entry->displaced)
        entry->displaced = earlier->displaced;
    if (has_other_name && ft_attempt_verdict(attempt).is_exact && !entry->provisional)
        ft_entry_note(attempt,
                      ft_format("%s is a newer result, or not this user's file, and keeps its name",
                                publication->name));
}

/* A copy has the time of the job's last write, by which a newer result is told from it. */
static struct stat status_for_copy(const struct ft_attempt *attempt)
{
    struct stat status = {.st_mtim.tv_nsec = UTIME_OMIT};

    ft_sys_fstat(attempt->fd, &status);
    status.st_mode = attempt->record.mode | S_IRUSR | S_IWUSR;
    if (attempt->evidence.is_mirror)
        status.st_mtim = ft_timespec(attempt->view.header.commit.time);
    return status;
}

static int publish(struct ft_attempt *attempt, struct ft_staging *staging, const char *name)
{
    const struct ft_permissions *may = ft_rescue_may(attempt->rescue);
    const struct ft_entry *earlier = &attempt->earlier;
    struct ft_endings endings = ft_plan_endings(&attempt->evidence, may);
    char full_name[PATH_MAX];
    struct ft_publication publication = {
        .name = full_name,
        .displaces = FT_DISPLACES_OLDER,
        .if_taken = endings.if_taken,
        .source = &attempt->fd,
        .supersedes = supersedes_earlier(attempt) ? strtoull(earlier->fingerprint, NULL, 16) : 0,
    };

    if (ft_path_extend(full_name, name, endings.always, 0, &attempt->error) < 0) {
        ft_staging_discard(staging);
        return -1;
    }
    if (may->is_independent ||
        ft_history_only_looks_newer(attempt->rescue, full_name,
                                    ft_nanoseconds(status_for_copy(attempt).st_mtim)))
        publication.displaces = FT_DISPLACES_ANY;
    if (ft_staging_publish(staging, &publication, &attempt->error) < 0)
        return -1;
    if (publication.supersedes && !ft_same(earlier->destination, publication.destination) &&
        ft_entry_copy_stands(earlier))
        unlink(earlier->destination);
    attempt->entry.xxh128 = ft_text(staging->digest);
    describe_published(attempt, &publication);
    return 0;
}

/* Checks the copy at PATH, and that its source stayed the job's own while it was read. */
static int check(struct ft_attempt *attempt, int fd, const char *path)
{
    if (ft_attempt_verdict(attempt).version == FT_VERSION_COMMIT && ft_others_changed(attempt))
        return ft_error_set(&attempt->error, ESTALE,
                            "something else changed it while it was copied");
    return ft_look_through_verifier(attempt, fd, path);
}

static int finish_mirror(struct ft_attempt *attempt, struct ft_mirror *mirror, const char *name)
{
    struct ft_staging staging = {.fd = -1, .is_borrowed = true};
    struct stat like = status_for_copy(attempt);

    if (ft_mirror_stage(mirror, &attempt->view, attempt->stem, &attempt->error) < 0 ||
        check(attempt, mirror->data_fd, mirror->data_path) < 0)
        return -1;
    if (ft_attempt_verdict(attempt).wants_older)
        return ft_error_set(&attempt->error, 0, "%s", attempt->evidence.objection);
    fchmod(mirror->data_fd, like.st_mode);
    if (ft_mirror_commit(mirror, &attempt->error) < 0)
        return -1;
    futimens(mirror->data_fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, like.st_mtim});
    memcpy(staging.path, mirror->data_path, sizeof staging.path);
    return publish(attempt, &staging, name);
}

/* Only a serial file's own journal tells which blocks its mirror lacks. */
static bool can_update_mirror(const struct ft_attempt *attempt)
{
    bool has_own_journal =
        !attempt->view.merge && !attempt->view.is_previous && !attempt->evidence.is_mirror;

    return has_own_journal && ft_attempt_verdict(attempt).version == FT_VERSION_COMMIT &&
           ft_rescue_may(attempt->rescue)->consumes_mirrors;
}

/* Brings the file's mirror up to date and publishes that, which spares a whole copy. */
static bool publish_mirror(struct ft_attempt *attempt, const char *name)
{
    struct ft_error *error = &attempt->error;
    struct ft_record record;
    struct ft_mirror mirror;
    char stem[PATH_MAX];
    int result;

    if (!can_update_mirror(attempt) ||
        ft_records_mirror_stem(stem, attempt->rescue->folder, &attempt->record, error) < 0 ||
        ft_record_load(stem, &record, error) < 0 ||
        ft_mirror_open(&mirror, stem, &attempt->record, error) < 0)
        return false;
    result = finish_mirror(attempt, &mirror, name);
    ft_mirror_close(&mirror);
    if (result == 0)
        ft_record_remove(stem);
    else
        ft_log_debug("copying all of %s: %s", attempt->record.path, error->text);
    return result == 0;
}

/* A file that has been closed is in the copy of the restart point, just as its view reads. */
static const char *copy_of_closed(const struct ft_attempt *attempt)
{
    const struct ft_view *view = &attempt->view;
    bool is_as_it_lies = attempt->evidence.moment == FT_AT_CLOSE &&
                         ft_attempt_verdict(attempt).is_exact && !view->is_previous &&
                         !view->entry_count && !view->corrections.unmark.length &&
                         !view->corrections.repair.length && !attempt->evidence.is_mirror;

    return is_as_it_lies && ft_rescue_may(attempt->rescue)->consumes_mirrors
               ? ft_point_copy_of(attempt->rescue, attempt->record.path)
               : NULL;
}

static int stage(struct ft_attempt *attempt, struct ft_staging *staging, const char *name)
{
    const struct ft_rescue *rescue = attempt->rescue;
    struct stat like = status_for_copy(attempt);
    const char *tag = ft_format("%s-%lx-%d", ft_path_base(rescue->folder), attempt->record.identity,
                                ft_rescue_may(rescue)->is_independent ? getpid() : 0);

    if (!ft_staging_link(staging, copy_of_closed(attempt), &(struct stat){0}, name) &&
        ft_staging_write(staging, &attempt->view, &like, name, tag, &attempt->error) < 0)
        return -1;
    if (attempt->evidence.journal == FT_JOURNAL_NOT_KEPT)
        return 0;
    staging->is_synced = check(attempt, staging->fd, staging->path) == 0;
    if (!staging->is_synced)
        ft_staging_discard(staging);
    return staging->is_synced ? 0 : -1;
}

/* An unproved last flush is published beside the commit that the attempt is about to go back to.
 * Any other rejected version is dropped. */
static int set_aside(struct ft_attempt *attempt, struct ft_staging *staging, const char *name)
{
    struct ft_attempt flush = *attempt;

    if (!ft_attempt_verdict(attempt).is_unproved) {
        ft_staging_discard(staging);
        return 0;
    }
    flush.evidence.has_better_copy = true;
    if (attempt->earlier.as_found)
        flush.earlier = *attempt->earlier.as_found;
    else
        ft_json_blank(&ft_entry_schema, &flush.earlier);
    if (publish(&flush, staging, name) < 0) {
        attempt->error = flush.error;
        return -1;
    }
    attempt->entry.as_found = ft_keep(&flush.entry, sizeof flush.entry);
    return 0;
}

static int choose_name(struct ft_attempt *attempt, char *name)
{
    const char *source = attempt->record.path;

    if (ft_names_choose(attempt, name) < 0)
        return -1;
    if (attempt->entry.deferred && ft_path_extend(name, source, ".rescued", 0, &attempt->error) < 0)
        return -1;
    if (ft_same(name, source))
        return ft_error_set(&attempt->error, 0, "the copy would take the place of the file itself");
    return ft_io_make_parents(name, true, &attempt->error);
}

int ft_copy_attempt(struct ft_attempt *attempt)
{
    struct ft_staging staging;
    struct ft_view older;
    char name[PATH_MAX];

    if (choose_name(attempt, name) < 0)
        return -1;
    if (attempt->evidence.journal != FT_JOURNAL_NOT_KEPT)
        ft_verifier_start(ft_pool_verifier(attempt->rescue));
    if (publish_mirror(attempt, name))
        return 0;
    while (stage(attempt, &staging, name) == 0) {
        int result;

        if (!ft_look_for_older(attempt, &older))
            return publish(attempt, &staging, name);
        result = set_aside(attempt, &staging, name);
        ft_look_at_older(attempt, &older);
        if (result < 0)
            break;
    }
    return -1;
}
