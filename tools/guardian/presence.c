#include "tools/guardian/presence.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "store/io.h"
#include "store/place.h"
#include "tools/guardian/ranks.h"
#include "tools/rescue/rescue.h"
#include "tools/run/hosts.h"
#include "tools/run/process.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ft_places places;
static _Atomic bool busy;
static bool ended;

static json_t *list_states(void)
{
    json_t *states = json_array();
    struct ft_error ignored;
    char state[PATH_MAX];

    for (int i = 0; i < places.count; i++)
        if (ft_place_state(state, places.directories[i], ft_guardian.job.run, &ignored) == 0)
            json_array_append_new(states, json_string_nocheck(state));
    /* A rank may have a TMPDIR of its own. */
    FT_EACH_RANK (rank) {
        const char *text = rank->slot->states;
        size_t length = ft_min(rank->slot->states_length, sizeof rank->slot->states - 1);

        for (size_t at = 0, size; at < length; at += size + 1) {
            size = strnlen(text + at, length - at);
            ft_json_add_once(states, json_stringn_nocheck(text + at, size));
        }
    }
    return states;
}

static json_t *list_unprotected(void)
{
    json_t *files = json_array();

    FT_EACH_RANK (rank) {
        const char *text = rank->slot->unprotected;
        const char *end =
            text + ft_min(rank->slot->unprotected_length, sizeof rank->slot->unprotected);
        const char *reason;

        for (; (reason = memchr(text, '\0', end - text)) &&
               memchr(reason + 1, '\0', end - reason - 1);
             text = strchr(reason + 1, '\0') + 1)
            json_array_append_new(files,
                                  json_pack("{so si so}", "source", ft_json_text(text), "rank",
                                            rank->number, "reason", ft_json_text(reason + 1)));
    }
    return files;
}

json_t *ft_presence_describe(void)
{
    const struct ft_settings *settings = &ft_guardian.job.settings;
    json_t *fast_path = json_array();
    char boot[40];

    ft_record_this_boot(boot);
    for (int i = 0; i < places.fast_count; i++)
        json_array_append_new(fast_path, json_string_nocheck(places.directories[i]));
    return json_pack("{so so ss so so so sb so}", "host", ft_json_text(ft_guardian.host),
                     "unprotected", list_unprotected(), "boot", boot, "states", list_states(),
                     "fast_path", fast_path, "include", ft_json_text(settings->include),
                     "keep_paths", settings->fast_path[0], "since",
                     ft_json_time(ft_guardian.job.started - 60 * FT_SECOND));
}

static void add_protected(const char *stem, const struct ft_record *record, void *list)
{
    (void)stem;
    json_array_append_new(
        list, json_pack("{so si}", "source", ft_json_text(record->path), "rank", record->rank));
}

static void add_process(json_t *host, pid_t pid, int64_t birth, int rank)
{
    json_array_append_new(ft_json_list(host, "processes"),
                          json_pack("{si sI so}", "pid", pid, "birth", (json_int_t)birth, "rank",
                                    rank < 0 ? json_null() : json_integer(rank)));
}

/* In memory a path is bytes, but JSON on disk must be UTF-8. */
static void escape_paths(json_t *list)
{
    FT_EACH_JSON (path, list)
        json_array_set_new(list, path_at, ft_json_text(json_string_value(path)));
}

static int write_file(struct ft_error *error)
{
    json_t *host = ft_presence_describe();
    char path[PATH_MAX];
    int result;

    FT_EACH_JSON (state, json_object_get(host, "states"))
        ft_rescue_each(json_string_value(state), ft_guardian.host, add_protected,
                       ft_json_list(host, "protected"));
    escape_paths(json_object_get(host, "states"));
    escape_paths(json_object_get(host, "fast_path"));
    add_process(host, getpid(), ft_process_examine(getpid()).birth, -1);
    FT_EACH_RANK (rank)
        add_process(host, rank->pid, rank->birth, rank->number);
    json_object_update_new(host, json_pack("{sb sb}", "busy", busy, "ended", ended));
    result = ft_hosts_path(path, ft_guardian.folder, ft_guardian.host, error) < 0 ||
                     ft_io_make_parents(path, false, error) < 0 ||
                     ft_json_save(path, host, error) < 0
                 ? -1
                 : 0;
    json_decref(host);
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
    char path[PATH_MAX];
    struct ft_error ignored;

    if (ft_hosts_path(path, ft_guardian.folder, ft_guardian.host, &ignored) < 0)
        return;
    if (utimensat(AT_FDCWD, path, NULL, 0) == 0) {
        if (changed)
            write_file(&ignored);
    } else if (access(ft_guardian.job.settings.work_dir, W_OK) == 0 && write_file(&ignored) == 0) {
        json_t *nothing = json_object();

        json_decref(ft_report_merge(ft_guardian.folder, ft_guardian.base, nothing, &ignored));
        json_decref(nothing);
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

int ft_presence_start(struct ft_error *error)
{
    int result;

    ft_places_init(&places, &ft_guardian.job.settings);
    result = write_file(error);
    ft_guardian_thread(keep_fresh, NULL);
    return result;
}

void ft_presence_busy(bool now)
{
    busy = now;
}

void ft_presence_end(bool work_left)
{
    struct ft_error ignored;

    pthread_mutex_lock(&lock);
    ended = true;
    if (work_left)
        write_file(&ignored);
    else
        ft_hosts_remove(ft_guardian.folder, ft_guardian.host);
    pthread_mutex_unlock(&lock);
}

/* The lock, held until this process ends, is what `ftshim run` waits on. */
void ft_presence_tell_launcher(const char *word)
{
    static int fd = -1;
    const char *path = getenv("FTSHIM_LAUNCH");
    struct ft_error ignored;

    if (fd < 0 && path && (fd = ft_io_open_own(path, O_WRONLY | O_APPEND, &ignored)) >= 0)
        flock(fd, LOCK_SH);
    if (fd >= 0)
        dprintf(fd, "%s%c%s%c", word, '\0', ft_guardian.folder, '\0');
}
