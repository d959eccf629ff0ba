#include "tools/command/recover.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/io.h"
#include "store/log.h"
#include "store/path.h"
#include "store/place.h"
#include "tools/command/command.h"
#include "tools/command/terminal.h"
#include "tools/policy/policy.h"
#include "tools/run/hosts.h"
#include "tools/run/lock.h"
#include "tools/run/words.h"

#define PATIENCE (600 * FT_SECOND)
#define TIME_TO_DIE (2 * FT_SECOND)

struct recovery {
    const char *folder;
    char work_dir[PATH_MAX];
    json_t *report;
    json_t *files; /* the entries that this call has made */
    json_t *problems;
};

/* Ranks hold a lock on their state directories, which shows them even from another container. */
static bool is_alive(const json_t *host)
{
    bool alive = ft_json_flag(host, "alive");

    FT_EACH_JSON (state, ft_json_flag(host, "local") ? json_object_get(host, "states") : NULL) {
        int fd = json_is_string(state)
                     ? ft_sys_open(json_string_value(state), O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0)
                     : -1;

        alive |= fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
        ft_io_close(&fd);
    }
    return alive;
}

/* Adds an entry for each file that the host file lists, and of which nothing is to be found. */
static void mourn(struct ft_rescue *rescue, const json_t *host)
{
    bool local = ft_json_flag(host, "local");

    FT_EACH_JSON (state, json_object_get(host, "states"))
        if (local && json_is_string(state) && access(json_string_value(state), F_OK) == 0)
            return;
    FT_EACH_JSON (file, json_object_get(host, "protected")) {
        const char *source = ft_json_get(file, "source");
        json_t *entry;

        if (ft_report_find_file(rescue->files, rescue->host, source) ||
            ft_report_find_file(rescue->earlier, rescue->host, source))
            continue;
        entry = ft_report_new_file((int)ft_json_number(file, "rank"), rescue->host, source);
        json_object_set_new(
            entry, "reason",
            local
                ? json_string("its journal is gone from this host, and it has no mirror")
                : ft_json_format("its journal is on %s; run `ftshim recover` there", rescue->host));
        json_array_append_new(rescue->files, entry);
    }
}

/* A host that never saw its ranks end did not succeed, whatever rank 0's did. HOST may be NULL. */
static bool store(struct recovery *recovery, const json_t *host, json_t *files)
{
    json_t *news = json_pack("{sO*}", "files", files);
    struct ft_error error;
    char reserve[PATH_MAX];
    json_t *report;

    if (!ft_json_is(recovery->report, "outcome", "completed") || !ft_json_flag(host, "ended"))
        json_object_update_new(news, json_pack("{ss s{ss sn sn sn sn s[] sb}}", "outcome", "failed",
                                               "cause", "kind", "killed", "rank", "host", "code",
                                               "signal", "backtrace", "presumed", true));
    if (!ft_json_get_time(recovery->report, "ended"))
        json_object_set_new(news, "ended",
                            ft_json_time(host ? ft_json_number(host, "seen") : ft_wall_time()));
    if (host && !ft_json_flag(host, "local") && !ft_json_flag(host, "ended"))
        json_array_append(ft_json_list(news, "silent_hosts"), json_object_get(host, "host"));
    if (ft_path_format(reserve, &error, "%s/" FT_RESERVE, recovery->folder) == 0)
        unlink(reserve);
    report = ft_report_merge(recovery->folder, NULL, news, &error);
    json_decref(news);
    if (!report) {
        json_array_append_new(recovery->problems, ft_json_text(error.text));
        return false;
    }
    json_decref(recovery->report);
    recovery->report = report;
    return true;
}

static void recover_host(struct recovery *recovery, const json_t *host)
{
    struct ft_rescue rescue = {.occasion = FT_ON_DEATH,
                               .folder = recovery->folder,
                               .target = recovery->work_dir,
                               .host = ft_json_get(host, "host"),
                               .patience = PATIENCE,
                               .earlier = json_object_get(recovery->report, "files")};
    bool local = ft_json_flag(host, "local");

    ft_rescue_begin(&rescue);
    ft_terminal_start_progress("recovering");
    if (local)
        ft_policy_save_files(&rescue, host);
    else
        ft_rescue_mirrors(&rescue);
    ft_terminal_stop_progress();
    mourn(&rescue, host);
    json_array_extend(recovery->files, rescue.files);
    json_array_extend(recovery->problems, rescue.problems);
    /* Journals and mirrors go only once the report tells where their files are. Another host's own
     * disk may yet give more than its mirrors, so its host file stays. */
    if (store(recovery, host, rescue.files) && !rescue.unfinished) {
        ft_rescue_clean(recovery->folder, rescue.host,
                        local ? json_object_get(host, "states") : NULL);
        if (local || !json_array_size(json_object_get(host, "protected")))
            ft_hosts_remove(recovery->folder, rescue.host);
    }
    ft_rescue_end(&rescue);
}

/* The epilogs of many hosts run at once, so each host has a lock of its own. */
static void lock_and_recover(struct recovery *recovery, const json_t *host)
{
    char name[FT_HOST_SIZE + 16];
    struct ft_lock lock;
    char path[PATH_MAX];
    struct ft_error error;
    json_t *report;

    snprintf(name, sizeof name, "recover-%s", ft_json_get(host, "host"));
    if (ft_hosts_path(path, recovery->folder, ft_json_get(host, "host"), &error) < 0 ||
        ft_lock_take(&lock, recovery->folder, name, 6 * PATIENCE, &error) < 0) {
        json_array_append_new(recovery->problems, ft_json_text(error.text));
        return;
    }
    report = ft_report_load(recovery->folder, &error);
    if (report) {
        json_decref(recovery->report);
        recovery->report = report;
    }
    if (access(path, F_OK) == 0)
        recover_host(recovery, host);
    ft_lock_release(&lock);
}

static void tell(bool to_stdout, const char *run, const char *text)
{
    if (to_stdout)
        ft_say("%s: %s", run, text);
    else
        ft_log_info("%s", text);
}

static bool is_well(const json_t *entry)
{
    return ft_report_file_is_sound(entry) ||
           (ft_json_flag(entry, "included") && !ft_json_is(entry, "state", "lost"));
}

/* What this call did is told even if the report could not take it. */
static bool tell_results(const struct recovery *recovery, bool to_stdout)
{
    const char *run = ft_path_base(recovery->folder);
    bool well = !json_array_size(recovery->problems);
    size_t told = json_array_size(recovery->files);
    struct ft_words words;

    FT_EACH_JSON (entry, recovery->files)
        tell(to_stdout, run, ft_words_file(&words, entry));
    FT_EACH_JSON (entry, json_object_get(recovery->report, "files")) {
        if (to_stdout && !is_well(entry) &&
            !ft_report_find_file(recovery->files, ft_json_get(entry, "host"),
                                 ft_json_get(entry, "source")) &&
            ++told)
            tell(to_stdout, run, ft_words_file(&words, entry));
        well &= is_well(entry);
    }
    if (to_stdout && !told && well && ft_json_is(recovery->report, "outcome", "failed"))
        ft_say("%s: nothing is left to save; `ftshim report %s` says what was saved", run, run);
    FT_EACH_JSON (problem, recovery->problems)
        ft_log_always("%s", json_string_value(problem));
    return well;
}

/* Another host seems alive until it has missed a heartbeat. This one's death is certain at once, so
 * its own files need not wait. Returns whether any host is alive. */
static bool recover_hosts(struct recovery *recovery, const json_t *hosts)
{
    bool alive = false;

    FT_EACH_JSON (host, (json_t *)hosts)
        if (is_alive(host))
            alive = true;
        else if (json_object_get(host, "error"))
            json_array_append(recovery->problems, json_object_get(host, "error"));
        else if (ft_json_flag(host, "local"))
            lock_and_recover(recovery, host);
    FT_EACH_JSON (host, alive ? NULL : (json_t *)hosts)
        if (!ft_json_flag(host, "local") && !json_object_get(host, "error"))
            lock_and_recover(recovery, host);
    if (!json_array_size(hosts) && ft_json_is(recovery->report, "outcome", "running"))
        store(recovery, NULL, NULL);
    return alive;
}

bool ft_recover_run(const char *folder, bool to_stdout)
{
    struct recovery recovery = {.folder = folder, .files = json_array(), .problems = json_array()};
    json_t *hosts = ft_hosts_load(folder);
    struct ft_error foreign;
    struct ft_error error;
    bool well;

    recovery.report = ft_report_load(folder, &error);
    ft_report_work_dir(recovery.work_dir, folder);
    if (ft_report_check_owner(folder, &foreign) < 0) {
        /* Others' runs that need nothing are no trouble in a shared directory. */
        if (strcmp(ft_hosts_verdict(recovery.report, hosts), "completed") != 0)
            json_array_append_new(recovery.problems, ft_json_text(foreign.text));
        json_decref(recovery.report);
        recovery.report = NULL;
    } else if (recovery.report ? recover_hosts(&recovery, hosts) : ft_hosts_any(hosts, "alive")) {
        if (to_stdout)
            ft_say("%s: the run is still alive, and is left alone", ft_path_base(folder));
    } else if (!recovery.report) {
        json_array_append_new(recovery.problems, ft_json_text(error.text));
    }
    well = tell_results(&recovery, to_stdout);
    json_decref(recovery.report);
    json_decref(recovery.files);
    json_decref(recovery.problems);
    json_decref(hosts);
    return well;
}

static bool is_alive_here(const char *folder)
{
    json_t *hosts = ft_hosts_load(folder);
    bool alive = false;

    FT_EACH_JSON (host, hosts)
        alive |= ft_json_flag(host, "local") && is_alive(host);
    json_decref(hosts);
    return alive;
}

/* A script gets here while the job's last threads are still exiting. */
static void let_die(const char *folder)
{
    static struct ft_stopwatch waited; /* by all runs together */

    waited.last = 0; /* the time since the last wait does not count */
    while (ft_stopwatch_read(&waited) < TIME_TO_DIE && is_alive_here(folder))
        ft_sleep(10 * FT_MILLISECOND);
}

static int recover_directory(const char *directory)
{
    struct ft_error error;
    json_t *folders = ft_report_folders(directory, &error);
    int status = FT_EXIT_WELL;

    if (!folders) {
        ft_log_always("%s", error.text);
        return FT_EXIT_USAGE;
    }
    if (!json_array_size(folders))
        ft_say("%s has no runs", directory);
    FT_EACH_JSON (folder, folders) {
        let_die(json_string_value(folder));
        if (!ft_recover_run(json_string_value(folder), true))
            status = FT_EXIT_TROUBLE;
    }
    json_decref(folders);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {FT_HELP_OPTION, {0}};
    int status = FT_EXIT_WELL;

    ft_command_option(argc, argv, options, false);
    if (optind == argc)
        return recover_directory(".");
    for (int i = optind; i < argc; i++)
        status = (int)ft_max(status, recover_directory(argv[i]));
    return status;
}

const struct ft_command ft_command_recover = {"recover", "[DIR...]",
                                              "finishes the rescue of every dead run", run, NULL};
