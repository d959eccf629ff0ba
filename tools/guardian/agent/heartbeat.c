#include "tools/guardian/agent/heartbeat.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/place.h"
#include "tools/guardian/agent/keeper.h"
#include "tools/guardian/agent/ranks.h"
#include "tools/guardian/core/guardian.h"
#include "tools/report/register.h"
#include "tools/report/report.h"
#include "tools/rescue/records.h"
#include "tools/rescue/references.h"
#include "tools/support/process.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ft_places places;
static _Atomic bool busy;
static bool ended;
static int64_t began; /* when the first rank here did */
static int disks = -1;

static _Atomic bool hub_beats_for_us, questioned;

enum { TOUCH = 1, REWRITE = 2 };
static _Atomic uint32_t due;

static void add_rank(struct ft_manifest *host, const struct ft_local *rank)
{
    const struct ft_slot *slot = rank->slot;
    size_t length = ft_min(slot->unprotected_length, sizeof slot->unprotected);
    const char *text;

    FT_APPEND(host->processes,
              (struct ft_listed_process){rank->pid, rank->birth, rank->number, rank->dead});
    /* A rank may have a TMPDIR of its own. */
    for (size_t at = 0; (text = ft_ranks_next_text(
                             slot->states, ft_min(slot->states_length, sizeof slot->states), &at));)
        if (!ft_same(text, ft_records_spanning(ft_guardian.folder)))
            ft_texts_add(&host->states, text);
    for (size_t at = 0; (text = ft_ranks_next_text(slot->unprotected, length, &at));)
        FT_APPEND(host->unprotected,
                  (struct ft_listed){text, rank->number,
                                     ft_text(ft_ranks_next_text(slot->unprotected, length, &at))});
}

struct ft_manifest ft_heartbeat_describe(void)
{
    const struct ft_settings *settings = &ft_guardian.job.settings;
    struct ft_manifest host = {.host = ft_guardian.host,
                               .include = settings->include,
                               .keeps = ft_keeper_folders(),
                               .spans_hosts = ft_guardian.job.many_hosts,
                               .keep_paths = settings->fast_path[0],
                               .since = ft_guardian.job.started - 60 * FT_SECOND,
                               .began = began,
                               .joined = ft_guardian.job.started,
                               .exclude = settings->exclude,
                               .companion_limit = (int64_t)settings->companion_limit,
                               .whole_commits = settings->commits == FT_COMMITS_PROGRAM,
                               .is_large = ft_guardian_is_large(),
                               .beats_for_others =
                                   ft_guardian.job.founder == 0 && ft_guardian.job.many_hosts};
    struct ft_error ignored;
    char state[PATH_MAX];

    for (int i = 0; i < places.count; i++) {
        if (ft_place_state(state, places.directories[i], ft_guardian.job.run, &ignored) == 0)
            ft_texts_add(&host.states, state);
        if (i < places.fast_count)
            ft_texts_add(&host.fast_path, places.directories[i]);
    }
    FT_APPEND(host.processes, (struct ft_listed_process){
                                  getpid(), ft_process_examine(getpid()).birth, FT_NONE, false});
    FT_EACH_RANK (rank)
        add_rank(&host, rank);

    return host;
}

static void add_protected(const char *stem, const struct ft_record *record, void *host)
{
    (void)stem;
    FT_APPEND(((struct ft_manifest *)host)->protected,
              (struct ft_listed){ft_text(record->path), record->rank, NULL});
}

static int write_file(struct ft_error *error)
{
    struct ft_manifest host = ft_heartbeat_describe();
    const struct ft_unheard_hosts *unheard = ft_guardian.unheard;
    char boot[FT_BOOT_SIZE];
    int result;

    ft_host_boot(boot);
    host.boot = boot;
    host.busy = busy;
    host.ended = ended;
    FT_EACH (state, host.states)
        ft_records_each(*state, ft_guardian.host, add_protected, &host);
    host.heartbeat_host = hub_beats_for_us ? ft_guardian.job.hub.host : "";
    if (unheard)
        FT_EXTEND(host.unheard, *unheard);
    result = ft_manifest_save(&host, ft_guardian.folder, error);
    ft_manifest_free(&host);
    return result;
}

static uint64_t count_events(void)
{
    uint64_t events = busy;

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

static void *keep_fresh(void *unused)
{
    for (;;) {
        uint32_t work = atomic_exchange(&due, 0);

        pthread_mutex_lock(&lock);
        if (work && !ended)
            refresh(work & REWRITE);
        pthread_mutex_unlock(&lock);
        if (work && ft_guardian.job.founder == 0 &&
            unlink(ft_format("%s/" FT_QUESTION, ft_guardian.folder)) == 0) {
            questioned = true;
            ft_guardian_wake();
        }
        ft_futex_wait(&due, 0, 3600 * FT_SECOND);
    }
    return unused;
}

static void request(uint32_t work)
{
    due |= work;
    ft_futex_wake(&due);
}

void ft_heartbeat_hasten(void)
{
    request(TOUCH);
}

bool ft_heartbeat_was_questioned(void)
{
    return atomic_exchange(&questioned, false);
}

/* A program that opens a file at every step must not have the work directory written at each. The
 * pause doubles, until all hosts together write about once a second. */
void ft_heartbeat_tick(bool relies, int64_t hosts)
{
    static struct {
        uint64_t events;
        const void *unheard;
        int64_t written, touched, pause;
    } last;
    int64_t longest = (int64_t)ft_max(FT_HEARTBEAT, hosts * FT_SECOND);
    uint64_t events = count_events();
    int64_t now = ft_now();
    bool beat_is_due =
        now - (last.touched = last.touched ? last.touched : now) >= FT_HEARTBEAT - FT_SECOND / 10;
    bool has_news = events != last.events && now - last.written >= last.pause;

    if (has_news)
        last.pause = now - last.written > 2 * longest
                         ? FT_SECOND / 20
                         : (int64_t)ft_min(2 * last.pause + FT_SECOND / 20, longest);
    if (has_news || last.unheard != ft_guardian.unheard ||
        (hub_beats_for_us ? !relies : relies && beat_is_due)) {
        hub_beats_for_us = relies && (hub_beats_for_us || beat_is_due);
        last.events = events;
        last.unheard = ft_guardian.unheard;
        last.written = last.touched = now;
        request(REWRITE);
    } else if (beat_is_due && !hub_beats_for_us) {
        last.touched = now;
        request(TOUCH);
    }
}

int ft_heartbeat_start(struct ft_error *error)
{
    int result;

    began = ft_process_started(ft_process_examine(ft_guardian.job.founder_pid));
    ft_places_init(&places, &ft_guardian.job.settings);
    ft_io_make_parents(ft_manifest_path(ft_guardian.folder, ft_guardian.host), false, error);
    disks = ft_keeper_start(ft_register_add(ft_guardian.folder), &places);
    result = write_file(error);
    if (result < 0 && ft_guardian.job.founder == 0)
        ft_register_remove(ft_guardian.folder);
    ft_guardian_thread(keep_fresh, NULL);
    return result;
}

int ft_heartbeat_disks(void)
{
    return disks;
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
    hub_beats_for_us = false;
    if (work_left)
        write_file(&ignored);
    else if (ft_manifest_remove(
                 ft_guardian.folder,
                 &(struct ft_manifest){.host = ft_guardian.host,
                                       .beats_for_others = ft_guardian.job.founder == 0 &&
                                                           ft_guardian.job.many_hosts}))
        ft_references_take_posts(ft_guardian.folder);
    if (!work_left)
        ft_register_remove(ft_guardian.folder);
    pthread_mutex_unlock(&lock);
}

/* The lock, held until this process ends, is what `ftshim run` waits on. */
void ft_heartbeat_tell_launcher(const char *word)
{
    static int fd = -1;
    const char *path = getenv("FTSHIM_LAUNCH");
    struct ft_error ignored;

    if (fd < 0 && path && (fd = ft_io_open_own(path, O_RDWR | O_APPEND, &ignored)) >= 0)
        flock(fd, LOCK_SH);
    if (fd >= 0)
        dprintf(fd, "%s%c%s%c", word, '\0', ft_guardian.folder, '\0');
}
