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
#include "tools/run/words.h"

#define PATIENCE (600 * FT_SECOND)

struct recovery {
    const char *folder;
    char work_dir[PATH_MAX];
    json_t *report;
    json_t *files;
    json_t *problems;
    json_t *finished; /* hosts with nothing left to save */
};

/* Ranks hold a lock on their state directories, which shows them even from another container. */
static bool is_in_use(const json_t *host)
{
    bool in_use = false;

    FT_EACH_JSON (state, json_object_get(host, "states")) {
        int fd = json_is_string(state) ? ft_sys_open(json_string_value(state), O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0) : -1;

        in_use |= fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
        ft_io_close(&fd);
    }
    return in_use;
}

static bool is_alive(const json_t *hosts)
{
    FT_EACH_JSON (host, (json_t *)hosts)
        if (ft_json_flag(host, "alive") || (ft_json_flag(host, "local") && !ft_json_flag(host, "ended") && is_in_use(host)))
            return true;
    return false;
}

/* The program's files that the host file lists, and of which nothing is to be found. */
static bool mourn(struct recovery *recovery, struct ft_rescue *rescue, const json_t *host)
{
    bool local = ft_json_flag(host, "local");
    bool any = false;

    FT_EACH_JSON (state, json_object_get(host, "states"))
        if (local && json_is_string(state) && access(json_string_value(state), F_OK) == 0)
            return false;
    FT_EACH_JSON (file, json_object_get(host, "protected")) {
        const char *source = ft_json_get(file, "source");

        if (ft_report_find_file(rescue->files, rescue->host, source) ||
            *ft_json_get(ft_report_find_file(rescue->earlier, rescue->host, source), "destination"))
            continue;
        any = true;
        json_array_append_new(
            recovery->files,
            json_pack("{sI ss ss sn ss sn sn sn sn sn so}", "rank", (json_int_t)ft_json_number(file, "rank"), "host",
                      rescue->host, "source", source, "destination", "state", "lost", "commit", "as_of", "bytes",
                      "xxh128", "displaced", "reason",
                      local ? json_string("its journal is gone from this host, and it has no mirror")
                            : ft_json_format("its journal is on %s; run `ftshim recover` there", rescue->host)));
    }
    return any && !local;
}

static void recover_host(struct recovery *recovery, json_t *host)
{
    struct ft_rescue rescue = {.occasion = FT_ON_DEATH,
                               .folder = recovery->folder,
                               .target = recovery->work_dir,
                               .host = ft_json_get(host, "host"),
                               .patience = PATIENCE,
                               .earlier = json_object_get(recovery->report, "files")};
    bool local = ft_json_flag(host, "local");

    ft_rescue_begin(&rescue);
    if (local)
        ft_policy_save_files(&rescue, host);
    else
        ft_rescue_mirrors(&rescue);
    json_array_extend(recovery->files, rescue.files);
    json_array_extend(recovery->problems, rescue.problems);
    /* Another host's own disk may yet give more than its mirrors. */
    if (!mourn(recovery, &rescue, host) && !rescue.unfinished &&
        (local || !json_array_size(json_object_get(host, "protected"))))
        json_array_append(recovery->finished, host);
    ft_rescue_end(&rescue);
}

static json_t *gather_news(const struct recovery *recovery, const json_t *hosts)
{
    json_t *news = json_pack("{sO}", "files", recovery->files);
    bool all_ended = ft_json_is(recovery->report, "outcome", "completed");

    /* A host that never saw its ranks end did not succeed, whatever rank 0's did. */
    FT_EACH_JSON (host, (json_t *)hosts)
        all_ended &= ft_json_flag(host, "ended");
    if (!all_ended)
        json_object_update_new(news, json_pack("{ss s{ss sn sn sn sn s[] sb}}", "outcome", "failed", "cause", "kind",
                                               "killed", "rank", "host", "code", "signal", "backtrace", "presumed", true));
    if (!ft_json_get_time(recovery->report, "ended"))
        json_object_set_new(news, "ended", ft_json_time(ft_hosts_last_seen(hosts)));
    FT_EACH_JSON (host, (json_t *)hosts)
        if (!ft_json_flag(host, "local") && !ft_json_flag(host, "ended") && json_object_get(host, "host"))
            json_array_append(ft_json_list(news, "silent_hosts"), json_object_get(host, "host"));
    return news;
}

/* Journals and mirrors go only once the report tells where their files are. */
static void store_results(struct recovery *recovery, const json_t *hosts)
{
    json_t *news = gather_news(recovery, hosts);
    struct ft_error error;
    char reserve[PATH_MAX];
    json_t *report;

    if (ft_path_format(reserve, &error, "%s/" FT_RESERVE, recovery->folder) == 0)
        unlink(reserve);
    report = ft_report_merge(recovery->folder, NULL, news, &error);
    json_decref(news);
    if (!report) {
        json_array_append_new(recovery->problems, ft_json_text(error.text));
        return;
    }
    json_decref(recovery->report);
    recovery->report = report;
    FT_EACH_JSON (host, recovery->finished) {
        ft_rescue_clean(recovery->folder, ft_json_get(host, "host"),
                        ft_json_flag(host, "local") ? json_object_get(host, "states") : NULL);
        ft_hosts_remove(recovery->folder, ft_json_get(host, "host"));
    }
}

static void recover_locked(struct recovery *recovery)
{
    json_t *hosts = ft_hosts_load(recovery->folder);
    struct ft_error error;
    json_t *report = ft_report_load(recovery->folder, &error);

    if (report) {
        json_decref(recovery->report);
        recovery->report = report;
    }
    ft_terminal_start_progress("recovering");
    FT_EACH_JSON (host, hosts)
        if (json_object_get(host, "error"))
            json_array_append(recovery->problems, json_object_get(host, "error"));
        else
            recover_host(recovery, host);
    ft_terminal_stop_progress();
    if (json_array_size(hosts) || ft_json_is(recovery->report, "outcome", "running"))
        store_results(recovery, hosts);
    json_decref(hosts);
}

static void tell(bool to_stdout, const char *run, const char *text)
{
    if (to_stdout)
        ft_say("%s: %s", run, text);
    else
        ft_log_info("%s", text);
}

static bool tell_results(const struct recovery *recovery, bool to_stdout)
{
    const char *run = ft_path_base(recovery->folder);
    bool well = !json_array_size(recovery->problems);
    struct ft_words words;

    FT_EACH_JSON (entry, json_object_get(recovery->report, "files")) {
        bool sound = ft_report_file_is_sound(entry) || (ft_json_flag(entry, "included") && !ft_json_is(entry, "state", "lost"));

        if ((!sound && to_stdout) || ft_report_find_file(recovery->files, ft_json_get(entry, "host"), ft_json_get(entry, "source")))
            tell(to_stdout, run, ft_words_file(&words, entry));
        well &= sound;
    }
    FT_EACH_JSON (problem, recovery->problems)
        ft_log_always("%s", json_string_value(problem));
    return well;
}

bool ft_recover_run(const char *folder, bool to_stdout)
{
    struct recovery recovery = {.folder = folder};
    json_t *hosts = ft_hosts_load(folder);
    bool alive = is_alive(hosts);
    struct ft_error error;
    bool well = true;

    recovery.report = alive ? NULL : ft_report_load(folder, &error);
    recovery.files = json_array();
    recovery.problems = json_array();
    recovery.finished = json_array();
    ft_report_work_dir(recovery.work_dir, folder);
    if (alive) {
        tell(to_stdout, ft_path_base(folder), "the run is still alive, and is left alone");
    } else if (!recovery.report) {
        json_array_append_new(recovery.problems, ft_json_text(error.text));
    } else if (json_array_size(hosts) || ft_json_is(recovery.report, "outcome", "running")) {
        if (ft_report_lock(folder, "recover", 6 * PATIENCE, &error) == 0) {
            recover_locked(&recovery);
            ft_report_unlock(folder, "recover");
        } else {
            json_array_append_new(recovery.problems, ft_json_text(error.text));
        }
    }
    if (!alive)
        well = tell_results(&recovery, to_stdout);
    json_decref(recovery.report);
    json_decref(recovery.files);
    json_decref(recovery.problems);
    json_decref(recovery.finished);
    json_decref(hosts);
    return well;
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
    FT_EACH_JSON (folder, folders)
        if (!ft_recover_run(json_string_value(folder), true))
            status = FT_EXIT_TROUBLE;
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

const struct ft_command ft_command_recover = {"recover", "[DIR...]", "finishes the rescue of every dead run", run, NULL};
