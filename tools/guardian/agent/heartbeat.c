#include "tools/guardian/agent/heartbeat.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/place.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/agent/written.h"
#include "tools/guardian/core/guardian.h"
#include "tools/report/report.h"
#include "tools/rescue/records.h"
#include "tools/support/process.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ft_places places;
static _Atomic bool busy;
static bool ended;
static int64_t began; /* when the first rank here did */

/* Takes the next text off those that a rank has put in its slot, each ending in a NUL; or NULL. */
static const char *next_text(const char *texts, size_t length, size_t *at)
{
    const char *text = *at < length ? ft_format("%.*s", (int)(length - *at), texts + *at) : NULL;

    *at += text ? strlen(text) + 1 : 0;
    return text;
}

static void add_rank(struct ft_manifest *host, const struct ft_local *rank)
{
    const struct ft_slot *slot = rank->slot;
    size_t length = ft_min(slot->unprotected_length, sizeof slot->unprotected);
    const char *text;

    /* A rank may have a TMPDIR of its own. */
    for (size_t at = 0;
         (text = next_text(slot->states, ft_min(slot->states_length, sizeof slot->states), &at));)
        if (text != ft_records_spanning(ft_guardian.folder))
            ft_texts_add(&host->states, text);
    for (size_t at = 0; (text = next_text(slot->unprotected, length, &at));)
        FT_APPEND(host->unprotected,
                  (struct ft_listed){text, rank->number,
                                     ft_text(next_text(slot->unprotected, length, &at)), false});
}

struct ft_manifest ft_heartbeat_describe(void)
{
    const struct ft_settings *settings = &ft_guardian.job.settings;
    struct ft_manifest host = {.host = ft_guardian.host,
                               .include = settings->include,
                               .keep_paths = settings->fast_path[0],
                               .since = ft_guardian.job.started - 60 * FT_SECOND,
                               .began = began,
                               .exclude = settings->exclude,
                               .companion_limit = (int64_t)settings->companion_limit,
                               .whole_commits = settings->commits == FT_COMMITS_PROGRAM};
    struct ft_error ignored;
    char state[PATH_MAX];

    for (int i = 0; i < places.count; i++) {
        if (ft_place_state(state, places.directories[i], ft_guardian.job.run, &ignored) == 0)
            ft_texts_add(&host.states, state);
        if (i < places.fast_count)
            ft_texts_add(&host.fast_path, places.directories[i]);
    }
    FT_EACH_RANK (rank)
        add_rank(&host, rank);
    ft_written_list(&host.written, &places);
    return host;
}

static void add_protected(const char *stem, const struct ft_record *record, void *host)
{
    (void)stem;
    FT_APPEND(((struct ft_manifest *)host)->protected,
              (struct ft_listed){ft_text(record->path), record->rank, NULL, false});
}

static int write_file(struct ft_error *error)
{
    struct ft_manifest host = ft_heartbeat_describe();
    char boot[FT_BOOT_SIZE];
    int result;

    ft_host_boot(boot);
    host.boot = boot;
    host.busy = busy;
    host.ended = ended;
    FT_EACH (state, host.states)
        ft_records_each(*state, ft_guardian.host, add_protected, &host);
    FT_APPEND(host.processes, (struct ft_listed_process){
                                  getpid(), ft_process_examine(getpid()).birth, FT_NONE, false});
    FT_EACH_RANK (rank)
        FT_APPEND(host.processes,
                  (struct ft_listed_process){rank->pid, rank->birth, rank->number, rank->dead});
    result = ft_manifest_save(&host, ft_guardian.folder, error);
    ft_manifest_free(&host);
    return result;
}

static uint64_t count_events(void)
{
    uint64_t events = busy + 2 * ft_written_digest(&places);

    FT_EACH_RANK (rank)
        events += 2 * ((uint64_t)rank->slot->file_events + 1 + rank->slot->states_length);
    return events;
}

/* A work directory that has vanished may only be unmounted, so it is not made again here. */
static void refresh(bool changed)
{
    struct ft_error ignored;
    struct ft_run run;

    if (utimensat(AT_FDCWD, ft_manifest_path(ft_guardian.folder, ft_guardian.host), NULL, 0) == 0) {
        if (changed)
            write_file(&ignored);
    } else if (access(ft_guardian.job.settings.work_dir, W_OK) == 0 && write_file(&ignored) == 0 &&
               ft_report_merge(&run, ft_guardian.folder, &ft_guardian.base, &(struct ft_run){0},
                               &ignored) == 0) {
        ft_run_free(&run);
    }
}

/* A program that opens a file at every step must not have the work directory written at each. */
static void *keep_fresh(void *unused)
{
    int64_t pause = FT_SECOND / 20;
    int64_t refreshed = ft_now();
    uint64_t written = 0;

    for (;;) {
        uint64_t events;

        ft_sleep(FT_SECOND / 20);
        events = count_events();
        if (ft_now() - refreshed < (events == written ? FT_HEARTBEAT : pause))
            continue;
        pause = events == written ? FT_SECOND / 20 : (int64_t)ft_min(2 * pause, FT_HEARTBEAT);
        pthread_mutex_lock(&lock);
        if (!ended)
            refresh(events != written);
        pthread_mutex_unlock(&lock);
        refreshed = ft_now();
        written = events;
    }
    return unused;
}

int ft_heartbeat_start(struct ft_error *error)
{
    int result;

    began = ft_process_started(ft_process_examine(ft_guardian.job.founder_pid));
    ft_places_init(&places, &ft_guardian.job.settings);
    result = write_file(error);
    ft_guardian_thread(keep_fresh, NULL);
    return result;
}

void ft_heartbeat_busy(bool now)
{
    busy = now;
    if (!now || access(ft_records_spanning(ft_guardian.folder), F_OK) < 0)
        return;
    pthread_mutex_lock(&lock);
    if (!ended)
        refresh(true);
    pthread_mutex_unlock(&lock);
}

void ft_heartbeat_end(bool work_left)
{
    struct ft_error ignored;

    pthread_mutex_lock(&lock);
    ended = true;
    if (work_left)
        write_file(&ignored);
    else
        ft_manifest_remove(ft_guardian.folder, ft_guardian.host);
    pthread_mutex_unlock(&lock);
}

/* The lock, held until this process ends, is what `ftshim run` waits on. */
void ft_heartbeat_tell_launcher(const char *word)
{
    static int fd = -1;
    const char *path = getenv("FTSHIM_LAUNCH");
    struct ft_error ignored;

    if (fd < 0 && path && (fd = ft_io_open_own(path, O_WRONLY | O_APPEND, &ignored)) >= 0)
        flock(fd, LOCK_SH);
    if (fd >= 0)
        dprintf(fd, "%s%c%s%c", word, '\0', ft_guardian.folder, '\0');
}
