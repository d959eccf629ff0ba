#include "tools/guardian/agent/keeper.h"

#include <dirent.h>
#include <sys/mman.h>

#include "common/io.h"
#include "common/kernel.h"
#include "common/path.h"
#include "tools/guardian/agent/allowances.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/core/guardian.h"
#include "tools/restart/moment.h"
#include "tools/restart/needs.h"
#include "tools/restart/versions.h"

#define GLANCE (FT_SECOND / 10)
#define SHORTEST_LOG_TO_SHORTEN (256UL * 1024)

enum { TIME_SHARE = 100 }; /* reading the log takes at most one part in this many of the time */

static struct ft_disks *shared;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_paused;

/* The ranks are at work unless one has sat in the same MPI call since the last look. */
static struct {
    int64_t time, logged;
    bool has_logged_gap;
} progress;

static void watch_progress(void)
{
    bool any_is_stuck = false;

    FT_EACH_RANK (rank) {
        const struct ft_activity *activity = &rank->slot->activity;

        any_is_stuck |=
            ft_activity_is_blocking(activity) && activity->calls == rank->calls_at_glance;
        rank->calls_at_glance = activity->calls;
    }
    if (!any_is_stuck && ft_ranks && ft_ranks->slot->stop == ft_ranks->slot->resume)
        progress.time = ft_now();
}

static void log_progress(void)
{
    struct ft_host_files *files = &shared->files;
    struct ft_file_event event = {.kind = FT_LOGGED_PROGRESS, .collectives = UINT64_MAX};

    if (!files->origin)
        return;
    FT_EACH_RANK (rank) {
        uint64_t count = ft_ledger_job_collectives(&rank->slot->ledger);

        event.collectives = ft_min(event.collectives, count);
        event.bytes = ft_max(event.bytes, count);
    }
    /* Each is a little later than the last, so that their order is certain. */
    progress.logged = event.time =
        (int64_t)ft_max(ft_max(progress.time, files->origin) - files->origin, progress.logged + 1);
    event.modified = ft_wall_time() - ft_now() + files->origin + event.time;
    event.flags = ft_guardian.job.settings.commits == FT_COMMITS_PROGRAM ? FT_EVENT_STAYS_OPEN : 0;
    ft_file_log_append(files, event);
    if (files->has_gap && !progress.has_logged_gap)
        ft_file_log_append(files,
                           (struct ft_file_event){.kind = FT_LOGGED_GAP, .time = event.time});
    progress.has_logged_gap = files->has_gap;
}

static struct {
    _Atomic uint64_t after; /* the id of the last act before */
    _Atomic int64_t time;   /* by the wall clock; or 0 */
} pin;

void ft_keeper_pin(bool pins)
{
    pin.after = shared->files.last_id;
    pin.time = pins ? ft_wall_time() : 0;
}

static bool is_pinned(uint64_t id, int folder, const char *name)
{
    struct stat status;

    return pin.time && id > pin.after && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           ft_nanoseconds(status.st_mtim) <= pin.time;
}

/* A version whose act is not in the log yet is newer than all that are. */
static void delete_unneeded(const struct ft_timeline *timeline, uint64_t last_id)
{
    struct ft_host_files *files = &shared->files;
    struct ft_map needed = {0};

    FT_EACH (act, timeline->acts)
        if (ft_needs_bytes_of(timeline, act, files->spans_hosts ? 2 : 1))
            ft_map_set(&needed, ft_act_id(act), true);
    for (struct ft_keep *keep = files->keeps; keep < files->keeps + files->keep_count; keep++) {
        DIR *listing = keep->is_used ? opendir(keep->path) : NULL;

        for (const struct dirent *entry; listing && (entry = readdir(listing));) {
            uint64_t id = strtoull(entry->d_name, NULL, 16);

            if (id && id <= last_id && !ft_map_get(&needed, id) &&
                !is_pinned(id, dirfd(listing), entry->d_name))
                unlinkat(dirfd(listing), entry->d_name, 0);
        }
        if (listing)
            closedir(listing);
    }
    ft_map_clear(&needed);
}

static void tidy(void)
{
    static uint64_t length_then;
    struct ft_host_files *files = &shared->files;
    struct ft_file_log log = {0};
    struct ft_timeline timeline;
    uint64_t last_id = 0;
    struct stat status;
    bool shortens = stat(files->log, &status) == 0 &&
                    (uint64_t)status.st_size > ft_max(SHORTEST_LOG_TO_SHORTEN, length_then / 2) &&
                    ft_file_log_begin_shortening(files, ft_guardian.folder);

    ft_file_log_read_local(&log, ft_guardian.folder, ft_guardian.host);
    ft_file_log_put_in_order(&log);
    timeline = ft_timeline_of(&log);
    ft_moment_find(&timeline);
    FT_EACH (act, timeline.acts)
        if (act->begin < timeline.progress - GLANCE)
            last_id = ft_max(last_id, ft_act_id(act));
    delete_unneeded(&timeline, last_id);
    if (shortens) {
        ft_needs_prune(&log, &timeline);
        ft_file_log_end_shortening(files, &log);
        length_then = 0;
        FT_EACH (logged, log.events)
            length_then += logged->event.kind ? logged->event.size : 0;
    }
    ft_timeline_free(&timeline);
    ft_file_log_free(&log);
}

/* Progress is logged less and less often after the last act, since it then changes less. */
static void *keep_watch(void *unused)
{
    struct ft_host_files *files = &shared->files;
    int64_t last_news = 0, next_log = 0, next_tidy = 0;
    enum ft_pressure pressure = FT_KEEPS_NOTHING;
    uint64_t seen = 0, tidied = 0;

    for (;;) {
        uint32_t bell = files->bell;
        int64_t now = ft_now();

        if (seen != files->events)
            last_news = next_log = now;
        seen = files->events;
        pthread_mutex_lock(&lock);
        if (seen && !is_paused) {
            watch_progress();
            if (now >= next_log) {
                log_progress();
                next_log = now + (now - last_news) / 4;
            }
            if (now >= next_tidy && (tidied != seen || pressure != FT_KEEPS_NOTHING)) {
                tidy();
                next_tidy = now + (int64_t)ft_max(TIME_SHARE * (ft_now() - now),
                                                  tidied == seen ? FT_SECOND : GLANCE);
                tidied = seen;
            }
            pressure = ft_allowances_update(shared);
        }
        pthread_mutex_unlock(&lock);
        ft_futex_wait(&files->bell, bell,
                      pressure == FT_KEEPS_MUCH || now - last_news < 10 * GLANCE
                          ? GLANCE
                          : (seen ? 1 : 60) * FT_SECOND);
    }
    return unused;
}

static void add_keep(const char *path, const char *parent)
{
    struct ft_keep *keep = &shared->files.keeps[shared->files.keep_count];
    struct ft_error ignored;
    struct stat status;

    if (stat(parent, &status) < 0 || ft_path_format(keep->path, &ignored, "%s", path) < 0)
        return;
    ft_path_parent(keep->parent, keep->path);
    keep->device = status.st_dev;
    shared->files.keep_count++;
}

/* The run's own folder outlives the host. The fast path comes last, where the program may look. */
static void describe_host(struct ft_host_files *files, const char *log,
                          const struct ft_places *places)
{
    const struct ft_job *job = &ft_guardian.job;
    char *end = files->fast_path;

    snprintf(files->log, sizeof files->log, "%s", log);
    memcpy(files->work_dir, job->settings.work_dir, sizeof files->work_dir);
    memcpy(files->exclude, job->settings.exclude, sizeof files->exclude);
    files->started = job->started;
    files->spans_hosts = job->many_hosts;
    files->last_id = ft_hash_text(ft_guardian.host, job->started) << 40 >> 1;
    for (int i = 0; i < places->fast_count; i++)
        if (end + strlen(places->directories[i]) + 2 < files->fast_path + sizeof files->fast_path)
            end = stpcpy(end, places->directories[i]) + 1;
    add_keep(ft_versions_folder(ft_guardian.folder, ft_guardian.host), ft_guardian.folder);
    for (int i = places->count; i-- > 0;)
        add_keep(ft_format("%s/" FT_STATE_PREFIX "%s-%lx.kept", places->directories[i], job->run,
                           ft_hash_text(ft_guardian.host, 0)),
                 places->directories[i]);
}

int ft_keeper_start(const char *log, const struct ft_places *places)
{
    int fd = ft_kernel_memory_file("ftshim-disks");

    shared = fd < 0 || ftruncate(fd, sizeof *shared) < 0
                 ? MAP_FAILED
                 : mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) {
        shared = NULL;
        ft_io_close(&fd);
        return -1;
    }
    describe_host(&shared->files, log, places);
    ft_allowances_start(shared);
    ft_guardian_thread(keep_watch, NULL);
    return fd;
}

struct ft_host_files *ft_keeper_files(void)
{
    return shared ? &shared->files : NULL;
}

struct ft_texts ft_keeper_folders(void)
{
    struct ft_texts folders = {0};

    for (int i = 0; shared && i < shared->files.keep_count; i++)
        FT_APPEND(folders, ft_text(shared->files.keeps[i].path));
    return folders;
}

void ft_keeper_pause(void)
{
    bool has_stopped_before = atomic_exchange(&is_paused, true);

    pthread_mutex_lock(&lock);
    if (shared && !has_stopped_before && (shared->files.events || ft_guardian.job.many_hosts)) {
        FT_EACH_RANK (rank)
            if (rank->slot->activity.calls != rank->calls_at_glance || !rank->slot->activity.inside)
                progress.time = progress.time + 2 * FT_SECOND > ft_now() || !progress.time
                                    ? ft_now()
                                    : progress.time;
        log_progress();
    }
    pthread_mutex_unlock(&lock);
}

void ft_keeper_resume(void)
{
    is_paused = false;
}
