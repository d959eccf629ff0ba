#include "tools/restart/point.h"

#include <dirent.h>

#include "common/io.h"
#include "common/path.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/report/describe.h"
#include "tools/report/folders.h"
#include "tools/restart/copies.h"
#include "tools/restart/moment.h"
#include "tools/restart/mpi_files.h"
#include "tools/restart/versions.h"

enum { MOST_DOUBTS = 20 };

struct finding {
    const struct ft_run *run;
    const char *run_folder, *work_dir;
    const char *folder; /* that has the logs and the versions */
    bool is_of_copy;    /* it is found from one that was made while the job ran */
    struct ft_timeline timeline;
    struct ft_map entries; /* by HOST:PATH on the fast path, and by PATH elsewhere */
    struct ft_map placed;  /* the keys of the files that the timeline has dealt with */
    struct ft_restart_point point;
    int64_t newest;
};

static bool is_on_fast_path(const struct ft_job_file *file)
{
    return file->logged->event.flags & FT_EVENT_ON_FAST_PATH;
}

static const char *host_of(const struct finding *finding, const struct ft_logged *logged)
{
    return finding->timeline.log->hosts.items[logged->host];
}

static uint64_t key_of(const struct finding *finding, const struct ft_job_file *file,
                       const char *path)
{
    return ft_hash_text(
        path, is_on_fast_path(file) ? ft_hash_text(host_of(finding, file->logged), 0) : 0);
}

static uint64_t key_of_entry(const struct ft_entry *entry)
{
    return ft_hash_text(entry->source, *entry->relative ? ft_hash_text(entry->host, 0) : 0);
}

static const struct ft_entry *entry_of(const struct finding *finding,
                                       const struct ft_job_file *file)
{
    uint64_t key = file->last_path ? key_of(finding, file, file->last_path) : 0;

    return (const struct ft_entry *)ft_map_get(&finding->entries, key);
}

static void doubt(struct finding *finding, const char *sentence)
{
    if (finding->point.doubts.count < MOST_DOUBTS)
        ft_texts_add(&finding->point.doubts, ft_text_as_utf8(sentence));
}

static bool is_companion(const struct ft_run *run, const struct ft_entry *entry)
{
    return entry >= run->companions.items && entry < run->companions.items + run->companions.count;
}

static bool is_journalled(const struct ft_job_file *file)
{
    return file->last_write && ft_act_has(file->last_write, FT_EVENT_JOURNALLED);
}

/* Where the file is as the job left it, or for a journalled one as of the program's last commit. */
static const char *latest_of(const struct finding *finding, const struct ft_job_file *file)
{
    const struct ft_entry *entry = entry_of(finding, file);
    bool is_committed = ft_entry_is_sound(entry) && entry->commit == FT_BY_PROGRAM;
    /* A record does not follow a file that another process has renamed. */
    bool has_own_entry = entry && !is_companion(finding->run, entry);
    bool is_closed = file->last_write && !file->last_write->is_open &&
                     !ft_act_has(file->last_write, FT_EVENT_STAYS_OPEN);

    if (finding->is_of_copy && is_on_fast_path(file))
        return NULL;
    if (is_journalled(file) && (has_own_entry || !is_closed))
        return is_committed ? entry->destination : NULL;
    if (entry && *entry->destination)
        return entry->state == FT_FILE_DAMAGED ? NULL : entry->destination;
    return is_on_fast_path(file) ? NULL : file->last_path;
}

/* A file server stamps a write when it arrives, so there only the length can be compared. */
static bool has_changed_unseen(const struct ft_job_file *file, const char *copy,
                               const struct stat *status)
{
    const struct ft_act *version = ft_file_version(file);
    int fd = ft_sys_open(copy, O_PATH | O_NOFOLLOW, 0);
    bool has_exact_times = is_on_fast_path(file) || ft_shared_disk_is_local(fd);

    ft_io_close(&fd);
    if (version && ft_act_has(version, FT_EVENT_SHARED)) /* its length is not logged */
        return status->st_size == 0;
    if (!version || !version->modified || is_journalled(file) ||
        ft_act_has(version, FT_EVENT_BY_CHILD))
        return false;
    return version->bytes != (uint64_t)status->st_size ||
           (has_exact_times && ft_nanoseconds(status->st_mtim) > version->modified + FT_SECOND);
}

static const char *relative_of(const struct finding *finding, const struct ft_job_file *file,
                               const char *path)
{
    const char *below = ft_path_below(path, finding->work_dir);
    size_t offset = file->logged->event.tree_offset;

    FT_EACH (root, finding->run->fast_path)
        if (is_on_fast_path(file) && ft_path_below(path, *root) > below)
            below = ft_path_below(path, *root);
    if (!below && offset && strncmp(path, file->logged->path, offset) == 0)
        below = path + offset;
    return ft_text(below ? below : ft_path_base(path));
}

static struct ft_restart_file describe(const struct finding *finding,
                                       const struct ft_job_file *file, const char *path)
{
    return (struct ft_restart_file){.path = ft_text(path),
                                    .copy = ft_text(""),
                                    .bytes = FT_NONE,
                                    .host = host_of(finding, file->logged),
                                    .rank = file->logged->event.rank,
                                    .relative = relative_of(finding, file, path),
                                    .fingerprint = ft_text("")};
}

static bool locate(struct ft_restart_file *member, const char *copy, struct stat *status)
{
    if (!copy || lstat(copy, status) < 0)
        return false;
    member->copy = ft_text(copy);
    member->bytes = status->st_size;
    member->fingerprint = ft_format("%lx", ft_publish_fingerprint_of(status));
    return true;
}

static void add_member(struct finding *finding, const struct ft_job_file *file)
{
    struct ft_restart_file member = describe(finding, file, file->path);
    const char *copy =
        ft_versions_find(finding->folder, &finding->timeline, file, latest_of(finding, file));
    const struct ft_act *version = ft_file_version(file);
    struct stat status;

    ft_map_set(&finding->placed, key_of(finding, file, file->path), true);
    if (!locate(&member, copy, &status)) {
        /* A process that is not followed has removed it. */
        if (ft_versions_is_as_left(file) && (finding->is_of_copy || !entry_of(finding, file)) &&
            !ft_run_left_behind(finding->run, file->path))
            return;
        doubt(finding, ft_format(ft_versions_is_as_left(file)
                                     ? "%s was not saved"
                                     : "the last complete version of %s could not be kept",
                                 file->path));
        return;
    }
    if (!file->recovers_itself && has_changed_unseen(file, copy, &status))
        doubt(finding, ft_format("%s was changed after the program had completed it", file->path));
    if (version && finding->timeline.origin + version->end > finding->point.as_of)
        finding->point.as_of = finding->timeline.origin + version->end;
    if (!version && ft_nanoseconds(status.st_mtim) > finding->newest)
        finding->newest = ft_nanoseconds(status.st_mtim);
    FT_APPEND(finding->point.files, member);
}

/* What a journalled file was before the job first committed it, its own entry knows best. */
static bool is_left_to_its_entry(const struct finding *finding, const struct ft_job_file *file)
{
    const struct ft_entry *entry = entry_of(finding, file);

    if (finding->is_of_copy && is_journalled(file))
        return !file->path || !ft_versions_find(finding->folder, &finding->timeline, file, NULL);
    if (!is_journalled(file) || !entry || entry->included)
        return false;
    if (file->is_log)
        return !ft_versions_kept(finding->folder, &finding->timeline, file->last_write,
                                 FT_KEPT_BEFORE) ||
               ft_act_has(file->last_write, FT_EVENT_FRESH);
    if ((entry->written_anew || *entry->previous) && ft_same(file->path, file->last_path) &&
        ft_file_first_undone(file) == file->last_write &&
        !ft_versions_find(finding->folder, &finding->timeline, file, latest_of(finding, file)))
        return true;
    return (!ft_file_version(file) && file->path && (*entry->previous || entry->written_anew) &&
            file->first_write == file->last_write) ||
           (ft_versions_is_as_left(file) && !ft_entry_is_sound(entry));
}

static void add_newer(struct finding *finding, const struct ft_job_file *file)
{
    struct ft_restart_file newer = describe(finding, file, file->last_path);
    const struct ft_entry *entry = entry_of(finding, file);

    newer.is_folder = file->is_folder;
    newer.copy = ft_text(entry ? entry->destination : "");
    ft_map_set(&finding->placed, key_of(finding, file, file->last_path), true);
    FT_APPEND(finding->point.newer, newer);
}

/* No act tells of what ftshim has flushed since the program's last commit. */
static bool has_gone_past_point(const struct finding *finding, const struct ft_job_file *file)
{
    const struct ft_entry *entry = entry_of(finding, file);

    if (!ft_same(file->path, file->last_path) || ft_file_first_undone(file))
        return true;
    return is_journalled(file) && ft_entry_is_sound(entry) && entry->commit != FT_BY_PROGRAM &&
           ft_versions_kept(finding->folder, &finding->timeline, file->last_write, FT_KEPT_AFTER);
}

static void add_file(struct finding *finding, struct ft_job_file *file)
{
    struct ft_restart_file log;
    struct stat status;

    if (ft_is_mpi_file(file->logged->path) || is_left_to_its_entry(finding, file))
        return;
    if (file->is_log && is_journalled(file))
        file->last_write->is_undone = true;
    if (file->is_log && !is_journalled(file)) {
        log = describe(finding, file, file->last_path ? file->last_path : "/");
        if (file->last_path && !is_on_fast_path(file) && locate(&log, file->last_path, &status) &&
            S_ISREG(status.st_mode))
            FT_APPEND(finding->point.logs, log);
        return;
    }
    if (file->last_path && has_gone_past_point(finding, file))
        add_newer(finding, file);
    if (file->path && !file->is_folder)
        add_member(finding, file);
}

static void add_by_entry(struct finding *finding, const struct ft_entry *entry)
{
    struct ft_restart_file member = {.path = entry->source,
                                     .host = entry->host,
                                     .rank = entry->rank,
                                     .relative = entry->relative,
                                     .follows_entry = true};
    bool is_previous = ft_entry_restarts_from_previous(entry);
    struct stat status;

    if (!ft_entry_can_restart(entry)) {
        doubt(finding, ft_format("%s" FT_NOT_FIT "%s", entry->source, ft_describe_unfit(entry)));
    } else if (locate(&member, is_previous ? entry->previous : entry->destination, &status)) {
        finding->newest = (int64_t)ft_max(
            finding->newest, is_previous ? ft_nanoseconds(status.st_mtim) : entry->as_of);
        FT_APPEND(finding->point.files, member);
    }
}

static bool has_log(const char *folder, const char *host)
{
    return access(ft_format("%s/" FT_HOST_LOG, ft_versions_folder(folder, host)), F_OK) == 0;
}

/* As far as the last copy of the restart point tells. */
static bool wrote_nothing(const char *run_folder, const char *host)
{
    const char *copy = ft_copies_newest(run_folder);
    struct ft_file_log log = {0};
    bool has_act = !copy;

    if (copy)
        ft_file_log_read_saved(&log, ft_format("%s/" FT_HOST_LOG, ft_versions_folder(copy, host)),
                               host);
    FT_EACH (logged, log.events)
        has_act |= logged->event.id != 0;
    ft_file_log_free(&log);
    return !has_act;
}

static void add_doubts(struct finding *finding)
{
    const struct ft_act *doubted = finding->timeline.doubted;

    if (doubted)
        doubt(finding,
              ft_format(doubted->is_undone
                            ? "the job failed while it wrote %s, and had not completed it before"
                            : "the job failed just after it first wrote %s, so files that belong "
                              "with it may be missing",
                        doubted->logged->path));
    if (finding->timeline.has_gap)
        doubt(finding, "not all that the job did to its files could be logged");
    FT_EACH (host, finding->run->silent_hosts)
        if (finding->timeline.acts.count && !has_log(finding->folder, *host) &&
            !wrote_nothing(finding->run_folder, *host))
            doubt(finding, ft_format("what the ranks on %s wrote is not known", *host));
}

static void list_set_aside(struct finding *finding)
{
    struct ft_map members = {0};

    FT_EACH (member, finding->point.files)
        ft_map_set(&members, ft_key(member->path), true);
    FT_EACH (newer, finding->point.newer)
        if (!ft_map_get(&members, ft_key(newer->path)))
            FT_APPEND(finding->point.set_aside, newer->path);
    ft_map_clear(&members);
}

static void list_being_written(const struct finding *finding, struct ft_run *news)
{
    FT_EACH (act, finding->timeline.acts) {
        bool stays_open =
            ft_act_has(act, FT_EVENT_STAYS_OPEN | FT_EVENT_CUT_SHORT) && !act->next_write;

        if (act->kind == FT_ACT_WRITE && !act->is_cancelled && act->file->last_path &&
            (stays_open ||
             (act->is_open && (!act->next_write || ft_act_has(act, FT_EVENT_SHARED)))) &&
            !ft_is_mpi_file(act->file->last_path))
            FT_APPEND(news->being_written,
                      (struct ft_open_at_failure){host_of(finding, act->logged),
                                                  ft_text(act->file->last_path),
                                                  act->logged->event.rank, NULL});
    }
}

static void read_logs(struct ft_file_log *log, const char *folder)
{
    DIR *listing = opendir(ft_format("%s/" FT_KEPT, folder));

    for (const struct dirent *entry; listing && (entry = readdir(listing)); ft_progress++)
        if (entry->d_name[0] != '.')
            ft_file_log_read_saved(
                log, ft_format("%s/" FT_HOST_LOG, ft_versions_folder(folder, entry->d_name)),
                entry->d_name);
    if (listing)
        closedir(listing);
    ft_file_log_put_in_order(log);
}

/* Returns until when the job is known to have worked, which is no earlier than WORKED_UNTIL. */
static int64_t find_in(const char *folder, const struct ft_run *run, const char *run_folder,
                       int64_t worked_until, struct ft_run *news)
{
    const struct ft_entries lists[] = {run->companions, run->files};
    struct finding finding = {.run = run,
                              .run_folder = run_folder,
                              .folder = folder,
                              .work_dir = ft_folders_work_dir(run_folder),
                              .is_of_copy = folder != run_folder};
    struct ft_restart_point *point = &finding.point;
    struct ft_file_log log = {0};

    read_logs(&log, folder);
    finding.timeline = ft_timeline_of(&log);
    ft_moment_find(&finding.timeline);
    list_being_written(&finding, news);
    for (size_t i = 0; i < FT_COUNT(lists); i++)
        FT_EACH (entry, lists[i])
            ft_map_set(&finding.entries, key_of_entry(entry), (uintptr_t)entry);
    FT_EACH (file, finding.timeline.files)
        add_file(&finding, *file);
    FT_EACH (entry, run->files)
        if (!entry->included && !ft_map_get(&finding.placed, key_of_entry(entry)))
            add_by_entry(&finding, entry);
    add_doubts(&finding);
    list_set_aside(&finding);
    point->as_of = point->as_of ? point->as_of : finding.newest;
    point->worked_until = (int64_t)ft_max(
        worked_until,
        finding.timeline.origin ? finding.timeline.origin + finding.timeline.progress : run->ended);
    FT_KEEP_LIST(point->files);
    FT_KEEP_LIST(point->logs);
    FT_KEEP_LIST(point->newer);
    FT_KEEP_LIST(point->set_aside);
    FT_KEEP_LIST(point->doubts);
    if (point->files.count || point->newer.count || point->doubts.count)
        news->restart_point = ft_keep(point, sizeof *point);
    news->knows_restart_point = true;
    ft_map_clear(&finding.entries);
    ft_map_clear(&finding.placed);
    ft_timeline_free(&finding.timeline);
    ft_file_log_free(&log);
    return point->worked_until;
}

static size_t files_of(const struct ft_run *news)
{
    return news->restart_point ? news->restart_point->files.count : 0;
}

static bool is_in_doubt(const struct ft_run *news)
{
    return news->restart_point && news->restart_point->doubts.count;
}

/* With a host or its fast path lost, the point is that of the last copy. Otherwise the copies are
 * of no more use. */
void ft_point_find(const struct ft_run *run, const char *folder, struct ft_run *news)
{
    const char *copy = ft_copies_newest(folder);
    int64_t worked_until = find_in(folder, run, folder, 0, news);
    struct ft_run earlier = {0};
    bool lacks_files;

    if (copy)
        find_in(copy, run, folder, worked_until, &earlier);
    lacks_files =
        files_of(news) < files_of(&earlier) && (run->silent_hosts.count || !run->companions.count);
    if ((is_in_doubt(news) || lacks_files) && files_of(&earlier) && !is_in_doubt(&earlier))
        news->restart_point = earlier.restart_point;
    else if (!run->silent_hosts.count && !is_in_doubt(news))
        ft_copies_remove(folder, NULL, NULL);
    ft_run_free(&earlier);
}
