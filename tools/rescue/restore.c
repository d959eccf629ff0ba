#include "tools/rescue/restore.h"

#include <fcntl.h>
#include <string.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/report/describe.h"
#include "tools/report/folders.h"
#include "tools/report/report.h"
#include "tools/rescue/restore_point.h"
#include "tools/rescue/staging.h"
#include "tools/restart/point.h"
#include "tools/restart/versions.h"

enum { MOST_ATTEMPTS = 1000 };

/* A file as a rescue left it. Anything may have happened at its path since. */
struct saved {
    const char *path;
    const char *digest;      /* or empty */
    const char *fingerprint; /* or empty */
    int64_t ended;           /* when its run did, for an older report that has neither */
};

struct progress {
    const struct ft_restore *restore;
    struct ft_restored result;
    struct ft_map settled;      /* by source, the attempt that has dealt with the file */
    struct ft_entries unusable; /* of the latest attempt that had each file */
    struct ft_map in_point;     /* the paths that a restart point has, or is without */
    const char *work_dir;
};

static bool are_same(const char *left, const char *right)
{
    int fds[] = {ft_io_open_when_free(left), ft_io_open_when_free(right)};
    struct stat a;
    struct stat b;
    bool same = ft_sys_fstat(fds[0], &a) == 0 && ft_sys_fstat(fds[1], &b) == 0 &&
                a.st_size == b.st_size && ft_publish_same_content(fds[0], fds[1], a.st_size);

    ft_io_close(&fds[0]);
    ft_io_close(&fds[1]);
    return same;
}

static bool has_fingerprint(const char *path, const char *fingerprint)
{
    return *fingerprint && ft_publish_fingerprint(path) == strtoull(fingerprint, NULL, 16);
}

static bool is_at(const struct saved *saved, const char *path)
{
    int fd = has_fingerprint(path, saved->fingerprint) ? -1 : ft_io_open_when_free(path);
    char digest[FT_DIGEST_SIZE] = "";
    struct ft_error ignored;
    struct stat status;
    struct ft_view view;
    bool matches;

    if (fd < 0 || ft_sys_fstat(fd, &status) < 0)
        return has_fingerprint(path, saved->fingerprint);
    view = ft_plain_view(fd, &status);
    if (*saved->digest)
        matches = ft_copy_whole(&view, -1, path, digest, &ignored) == 0 &&
                  strcmp(digest, saved->digest) == 0;
    else
        matches = !*saved->fingerprint && ft_nanoseconds(status.st_mtim) < saved->ended + FT_SECOND;
    ft_io_close(&fd);
    return matches;
}

/* A later run's rescue moves it to NAME.~N~, if that has a file of the same name. The result is
 * empty if it is nowhere. */
static const char *find(const struct saved *saved)
{
    struct ft_error ignored;
    char backup[PATH_MAX];

    if (is_at(saved, saved->path))
        return saved->path;
    for (int number = 1; *saved->digest || *saved->fingerprint; number++) {
        if (ft_path_extend(backup, saved->path, ft_format(".~%d~", number), 0, &ignored) < 0 ||
            access(backup, F_OK) < 0)
            break;
        if (is_at(saved, backup))
            return ft_text(backup);
    }
    return "";
}

/* Whether the file at TO is just what the failed job left, of which ENTRY tells. */
static bool is_as_left(const struct ft_entry *entry, const char *to)
{
    return entry && (has_fingerprint(to, entry->source_fingerprint) ||
                     (has_fingerprint(entry->destination, entry->fingerprint) &&
                      are_same(entry->destination, to)));
}

static int copy_back(const char *from, const char *digest, struct ft_publication *publication,
                     struct ft_error *error)
{
    struct ft_staging copy;
    struct stat status;

    if (ft_staging_copy(&copy, from, &status, publication->name, error) < 0)
        return -1;
    if (!*digest || ft_same(digest, copy.digest))
        return ft_staging_publish(&copy, publication, error);
    ft_staging_discard(&copy);
    return ft_error_set(error, 0, "%s has changed since its rescue", from);
}

static bool refuse(struct progress *progress, const char *to, const char *reason)
{
    progress->restore->tell(false, ft_format("did not restore %s: %s", to, reason));
    progress->result.is_well = false;
    return false;
}

/* What is at TO is moved aside only if it is as the job of LATEST left it. LATEST may be NULL. */
static bool put_back(struct progress *progress, struct saved saved, const char *to,
                     const struct ft_entry *latest)
{
    bool may_displace = is_as_left(latest, to);
    struct ft_publication publication = {.name = to,
                                         .displaces =
                                             may_displace ? FT_DISPLACES_ANY : FT_DISPLACES_NONE,
                                         .needs_its_name = true};
    const char *from = find(&saved);
    struct ft_error error;
    struct stat status;

    if (!*from)
        return refuse(progress, to,
                      ft_format(access(saved.path, F_OK) == 0 ? "%s has changed since its rescue"
                                                              : "%s is no longer there",
                                saved.path));
    if (strcmp(from, to) == 0 || are_same(from, to)) {
        progress->restore->tell(true, ft_format("%s is there already", to));
        return true;
    }
    if (!may_displace && ft_sys_lstat(to, &status) == 0)
        return refuse(progress, to, ft_format("it is there, and differs from %s", from));
    if (copy_back(from, saved.digest, &publication, &error) < 0)
        return refuse(progress, to, error.text);
    progress->restore->tell(
        true, ft_format("restored %s from %s%s%s", to, from,
                        *publication.displaced ? "; the half-written one is now " : "",
                        publication.displaced));
    return true;
}

/* Release 1 did not record the tree, so there the name in the work directory stands for it. */
static const char *place_of(const struct progress *progress, const struct ft_entry *entry)
{
    const char *below =
        *entry->relative ? entry->relative : ft_path_below(entry->source, progress->work_dir);

    if (!progress->restore->to)
        return entry->source;
    if (!below)
        below = ft_path_below(entry->destination, progress->work_dir);
    return ft_format("%s/%s", progress->restore->to, below ? below : ft_path_base(entry->source));
}

static struct saved copy_of(const struct ft_entry *entry)
{
    return (struct saved){entry->destination, entry->xxh128, entry->fingerprint, 0};
}

static struct saved previous_of(const struct ft_entry *entry, const struct ft_run *run)
{
    return (struct saved){entry->previous, entry->previous_xxh128, "",
                          run->ended ? run->ended : ft_wall_time()};
}

static const char *describe_state(const struct ft_entry *entry)
{
    return ft_format("it is %s%s%s", ft_file_state_words[entry->state], *entry->reason ? ": " : "",
                     entry->reason);
}

static void restore_as_saved(struct progress *progress, const struct ft_run *run,
                             const struct ft_entry *entry, bool is_plain)
{
    const char *to = place_of(progress, entry);

    if (*entry->previous)
        put_back(progress, previous_of(entry, run), ft_format("%s.previous", to), NULL);
    if (!*entry->destination || entry->state == FT_FILE_DAMAGED)
        refuse(progress, to, describe_state(entry));
    else if (put_back(progress, copy_of(entry), to, NULL) && !is_plain &&
             !ft_entry_is_as_committed(entry))
        progress->restore->tell(false, ft_format("do not trust %s: %s", to, describe_state(entry)));
}

/* An earlier attempt's file in place has been written since, but its version before has not. */
static void restore_for_restart(struct progress *progress, const struct ft_run *run,
                                const struct ft_entry *entry, int attempt)
{
    const struct ft_entry *later = ft_entries_find(progress->unusable, entry->host, entry->source);
    bool is_past = attempt > 1 && ft_same(entry->source, entry->destination) &&
                   !(later && ft_entry_restarts_from_previous(entry));

    if (!is_past && ft_entry_can_restart(entry)) {
        ft_map_set(&progress->settled, ft_key(entry->source), attempt);
        if (put_back(progress,
                     ft_entry_restarts_from_previous(entry) ? previous_of(entry, run)
                                                            : copy_of(entry),
                     place_of(progress, entry), later ? later : entry))
            progress->result.restart_files++;
    } else if (attempt == 1) {
        FT_APPEND(progress->unusable, *entry);
    }
}

/* A file that is copied as it is, with no journal, is PLAIN. */
static void restore_entry(struct progress *progress, const struct ft_run *run,
                          const struct ft_entry *entry, bool is_plain, int attempt)
{
    uint64_t settled_by = ft_map_get(&progress->settled, ft_key(entry->source));

    if ((settled_by && settled_by != (uint64_t)attempt) ||
        ft_map_get(&progress->in_point, ft_key(entry->source)))
        return;
    if (!ft_restore_wants(progress->restore, entry->host, entry->rank)) {
        if (is_plain ? *entry->destination != '\0' : ft_entry_can_restart(entry))
            ft_map_set(&progress->settled, ft_key(entry->source), attempt);
    } else if (progress->restore->for_restart && !is_plain) {
        restore_for_restart(progress, run, entry, attempt);
    } else {
        ft_map_set(&progress->settled, ft_key(entry->source), attempt);
        restore_as_saved(progress, run, entry, is_plain);
        progress->result.restart_files += entry->included;
    }
}

/* A version that lies where it was written is about to be moved aside, or is in place already. */
static struct saved secure(const struct ft_restart_file *member, const char *to, const char *folder)
{
    struct saved saved = {member->copy, "", member->fingerprint, 0};
    const char *kept = ft_format("%s/" FT_KEPT "/%s.moved", folder, member->fingerprint);

    if (!ft_same(member->copy, to) && !ft_path_below(member->copy, folder) &&
        has_fingerprint(member->copy, member->fingerprint) &&
        !ft_same(ft_path_base(member->copy), ft_path_base(to)))
        ft_sys_link(member->copy, kept);
    if (has_fingerprint(kept, member->fingerprint))
        saved.path = kept;
    return saved;
}

static bool is_for_here(const struct progress *progress, const struct ft_restart_file *member,
                        int attempt)
{
    bool is_overtaken = attempt > 1 && (ft_map_get(&progress->settled, ft_key(member->path)) ||
                                        ft_same(member->copy, member->path));

    return !member->follows_entry && !is_overtaken &&
           ft_restore_wants(progress->restore, member->host, member->rank);
}

static void restore_point(struct progress *progress, const struct ft_run *run, const char *folder,
                          int attempt)
{
    const struct ft_restart_point *point = run->restart_point;
    const struct ft_restore *restore = progress->restore;

    FT_EACH (member, point->files)
        if (is_for_here(progress, member, attempt))
            secure(member, ft_restore_place(restore, member), folder);
    if (attempt == 1)
        ft_restore_set_aside(restore, run, folder, &progress->result);
    FT_EACH (member, point->files) {
        const char *to = ft_restore_place(restore, member);

        if (is_for_here(progress, member, attempt) &&
            put_back(progress, secure(member, to, folder), to, NULL))
            progress->result.restart_files++;
    }
    FT_EACH (log, point->logs)
        if (restore->to && attempt == 1)
            put_back(progress, (struct saved){log->copy, "", "", INT64_MAX / 2},
                     ft_restore_place(restore, log), NULL);
    FT_EACH (member, point->files)
        if (!member->follows_entry) {
            ft_map_set(&progress->in_point, ft_key(member->path), true);
            ft_map_set(&progress->settled, ft_key(member->path), attempt);
        }
    FT_EACH (newer, point->newer)
        ft_map_set(&progress->in_point, ft_key(newer->path), true);
    FT_EACH (doubt, point->doubts)
        if (attempt == 1 && !strstr(*doubt, FT_NOT_FIT)) {
            restore->tell(false, ft_format("the restart point is in doubt: %s", *doubt));
            progress->result.is_well = false;
        }
}

static void refuse_unusable(struct progress *progress)
{
    FT_EACH (entry, progress->unusable) {
        const char *to = place_of(progress, entry);
        struct stat status;

        if (ft_map_get(&progress->settled, ft_key(entry->source)) > 1)
            continue;
        refuse(progress, to, ft_describe_unfit(entry));
        progress->result.leaves_unsound |= ft_sys_lstat(to, &status) == 0 && status.st_size > 0;
    }
}

static const char *folder_before(const struct ft_run *run)
{
    char folder[PATH_MAX];

    if (!*run->previous_report)
        return NULL;
    ft_path_parent(folder, run->previous_report);
    return ft_text(folder);
}

struct ft_restored ft_restore(const struct ft_restore *restore, const char *folder)
{
    struct progress progress = {.restore = restore, .result.is_well = true};
    struct ft_error error;
    struct ft_run run;

    for (int attempt = 1; folder && attempt <= MOST_ATTEMPTS; attempt++) {
        if (ft_report_check_owner(folder, &error) < 0 || ft_report_load(&run, folder, &error) < 0) {
            restore->tell(false, error.text);
            progress.result.is_well = false;
            break;
        }
        progress.work_dir = ft_folders_work_dir(folder);
        ft_map_clear(&progress.in_point);
        if (restore->for_restart && run.restart_point)
            restore_point(&progress, &run, folder, attempt);
        FT_EACH (entry, run.files)
            restore_entry(&progress, &run, entry, entry->included, attempt);
        FT_EACH (entry, run.companions)
            restore_entry(&progress, &run, entry, true, attempt);
        folder = restore->for_restart ? folder_before(&run) : NULL;
        ft_run_free(&run);
    }
    refuse_unusable(&progress);
    FT_CLEAR(progress.unusable);
    ft_map_clear(&progress.settled);
    ft_map_clear(&progress.in_point);
    return progress.result;
}
