#include "tools/runs/recovery.h"

#include <errno.h>
#include <sys/file.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/log.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/cli/terminal.h"
#include "tools/policy/policy.h"
#include "tools/report/describe.h"
#include "tools/report/folders.h"
#include "tools/report/register.h"
#include "tools/report/report.h"
#include "tools/report/story.h"
#include "tools/rescue/dependents.h"
#include "tools/rescue/records.h"
#include "tools/rescue/references.h"
#include "tools/support/lock.h"
#include "tools/support/process.h"

struct recovery {
    const char *folder;
    struct ft_run run;
    bool is_local; /* no other host's files are to be read */
    bool has_new_point;
    bool was_last;      /* no other host has anything left to do */
    struct ft_run done; /* the results of this call */
};

/* Ranks hold a lock on their state directories, which shows them even from another container. */
static bool is_alive(const struct ft_manifest *host)
{
    bool alive = host->alive;

    FT_EACH (state, host->states) {
        int fd = host->local ? ft_sys_open(*state, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0) : -1;

        alive |= fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
        ft_io_close(&fd);
    }
    return alive;
}

/* Whether this process has seen every journal that the host had. A login node, a container or a
 * later job's private /tmp does not, and the manifest may be too old to list any file. */
static bool has_seen_all(const struct ft_rescue *rescue)
{
    return rescue->host->local && rescue->has_seen_host && !rescue->unrecorded.count;
}

/* Adds an entry for each file of which nothing is to be found. */
static void add_missing(struct ft_rescue *rescue)
{
    const struct ft_manifest *host = rescue->host;
    const char *reason =
        host->local ? "its journal is gone from this host, or cannot be seen from here, and it has "
                      "no mirror"
                    : ft_format("its journal is on %s; run `ftshim recover` there", host->host);
    bool has_state = false;

    FT_EACH (state, host->states)
        has_state |= host->local && access(*state, F_OK) == 0;
    FT_EACH (file, host->protected)
        if (!has_state)
            ft_rescue_add_lost(rescue, file, reason);
    FT_EACH (path, rescue->unrecorded)
        ft_rescue_add_lost(rescue, &(struct ft_listed){.source = *path, .rank = -1}, reason);
}

static void replace_run(struct recovery *recovery, struct ft_run run)
{
    ft_run_free(&recovery->run);
    recovery->run = run;
}

/* A host that never saw its ranks end did not succeed, whatever rank 0's did. */
static bool store(struct recovery *recovery, const struct ft_manifest *host,
                  const struct ft_run *results)
{
    struct ft_run news = {.files = results->files,
                          .companions = results->companions,
                          .left_behind = results->left_behind,
                          .fast_path = results->fast_path,
                          .ended = recovery->run.ended ? 0 : host->seen};
    const char *name = host->host;
    struct ft_error error;
    struct ft_run run;

    if (recovery->run.outcome != FT_RUN_COMPLETED || !host->ended) {
        news.outcome = FT_RUN_FAILED;
        news.cause = ft_cause_presumed();
    }
    if (!host->local && !host->ended)
        news.silent_hosts = (struct ft_texts){&name, 1};
    unlink(ft_format("%s/" FT_RESERVE, recovery->folder));
    if (recovery->is_local && host->is_large &&
        ft_report_post(recovery->folder, name, &news, &error) == 0) {
        ft_report_overlay(&recovery->run, &news);
        return true;
    }
    if (ft_report_merge(&run, recovery->folder, NULL, &news, &error) < 0) {
        ft_texts_add(&recovery->done.problems, error.text);
        return false;
    }
    ft_references_settle(&run, recovery->folder);
    replace_run(recovery, run);
    return true;
}

static void recover_host(struct recovery *recovery, const struct ft_manifest *host)
{
    struct ft_run results = {0};
    struct ft_rescue rescue = {.occasion = FT_ON_DEATH,
                               .folder = recovery->folder,
                               .target = ft_folders_work_dir(recovery->folder),
                               .before = &recovery->run,
                               .host = host,
                               .timeout = FT_WAIT_OFFLINE,
                               .earlier = recovery->run.files};

    ft_terminal_start_progress("recovering");
    (host->local ? ft_policy_save_files : ft_rescue_from_afar)(&rescue);
    ft_terminal_stop_progress();
    add_missing(&rescue);
    ft_rescue_tell(&rescue, &results);
    ft_run_add_results(&recovery->done, &results);
    /* Journals and mirrors go only once the report tells where their files are. A disk that was not
     * seen may yet give more than the mirrors, so the manifest stays. */
    if (store(recovery, host, &results) && !rescue.unfinished) {
        ft_records_clean(recovery->folder, host->host,
                         host->local ? host->states : (struct ft_texts){0});
        if (host->local)
            ft_records_clean_keeps(host->keeps, recovery->folder);
        if (has_seen_all(&rescue) && ft_manifest_remove(recovery->folder, host)) {
            ft_references_take_posts(recovery->folder);
            recovery->was_last = true;
        }
        if (has_seen_all(&rescue))
            ft_register_remove(recovery->folder);
    }
    ft_run_free(&results);
    ft_rescue_end(&rescue);
    if (!recovery->is_local || !host->is_large || recovery->was_last) {
        struct ft_run run;

        if (ft_references_add_restart_point(&run, recovery->folder) == 0)
            replace_run(recovery, run);
        recovery->has_new_point = true;
    }
}

/* The epilogs of many hosts run at once, so each host has a lock of its own. */
static void lock_and_recover(struct recovery *recovery, const struct ft_manifest *host)
{
    struct ft_error error;
    struct ft_lock lock;
    struct ft_run run;

    if (ft_lock_take(&lock, recovery->folder, ft_format("recover-%s", host->host),
                     FT_WAIT_STALE_RECOVERY, &error) < 0) {
        ft_texts_add(&recovery->done.problems, error.text);
        return;
    }
    if ((recovery->is_local ? ft_report_load_alone : ft_report_load)(&run, recovery->folder,
                                                                     &error) == 0)
        replace_run(recovery, run);
    if (access(ft_manifest_path(recovery->folder, host->host), F_OK) == 0)
        recover_host(recovery, host);
    ft_lock_release(&lock);
}

static bool is_well(const struct ft_entry *entry)
{
    return ft_entry_is_sound(entry) || (entry->included && entry->state != FT_FILE_LOST);
}

static void tell(const char *run, const char *line, bool to_stdout)
{
    if (*line && to_stdout)
        ft_say("%s: %s", run, line);
    else if (*line)
        ft_log_info("%s", line);
}

/* What this call did is told even if the report could not take it. */
static bool tell_results(const struct recovery *recovery, bool to_stdout)
{
    const char *name = ft_path_base(recovery->folder);
    bool well = !recovery->done.problems.count;

    ft_dependents_mark(recovery->done.files);
    FT_EACH (entry, recovery->done.files)
        tell(name, ft_describe_file(entry), to_stdout);
    tell(name, ft_describe_companions(&recovery->done), to_stdout);
    tell(name, ft_describe_leftovers(&recovery->done), false);
    if (recovery->done.files.count && recovery->run.in_scratch)
        ft_log_info("warning: " FT_DESCRIBE_SCRATCH);
    FT_EACH (entry, recovery->run.files) {
        if (to_stdout && !is_well(entry) &&
            !ft_entries_find(recovery->done.files, entry->host, entry->source))
            ft_say("%s: %s", name, ft_describe_file(entry));
        well &= is_well(entry);
    }
    if (recovery->has_new_point) {
        struct ft_texts lines = ft_story_restart(&recovery->run, recovery->folder);

        FT_EACH (line, lines)
            tell(name, *line, to_stdout);
    }
    if (to_stdout && !recovery->done.files.count && !recovery->done.companions.count && well &&
        recovery->run.outcome == FT_RUN_FAILED)
        ft_say("%s: nothing is left to save; `ftshim report %s` says what was saved", name, name);
    FT_EACH (problem, recovery->done.problems)
        ft_log_always("%s", *problem);
    return well;
}

/* Another host seems alive until it has missed a heartbeat. This one's death is certain at once, so
 * its own files need not wait. Returns whether any host is alive. */
static bool recover_hosts(struct recovery *recovery, struct ft_manifests hosts)
{
    bool alive = false;

    FT_EACH (host, hosts)
        if (is_alive(host))
            alive = true;
        else if (host->error)
            ft_texts_add(&recovery->done.problems, host->error);
        else if (host->local)
            lock_and_recover(recovery, host);
    FT_EACH (host, hosts)
        if (!alive && !host->local && !host->error)
            lock_and_recover(recovery, host);
    if (!alive)
        ft_references_take_posts(recovery->folder);
    if (!hosts.count && recovery->run.outcome == FT_RUN_RUNNING)
        store(recovery, &(struct ft_manifest){.local = true, .seen = ft_wall_time()},
              &(struct ft_run){0});
    return alive;
}

bool ft_recover_host(const char *folder, bool to_stdout)
{
    struct ft_manifests hosts = ft_manifests_load_local(folder);
    struct recovery recovery = {.folder = folder, .is_local = true};
    struct ft_error error;
    bool well;

    FT_EACH (host, hosts)
        if (host->error || ft_report_check_host(folder, host->host, &error) < 0 ||
            ft_report_load_alone(&recovery.run, folder, &error) < 0)
            ft_texts_add(&recovery.done.problems, host->error ? host->error : error.text);
        else if (host->local && !is_alive(host))
            lock_and_recover(&recovery, host);
        else
            replace_run(&recovery, (struct ft_run){0});
    well = tell_results(&recovery, to_stdout);
    ft_run_free(&recovery.run);
    ft_run_free(&recovery.done);
    ft_manifests_free(&hosts);
    return well;
}

bool ft_recover_run(const char *folder, bool to_stdout)
{
    struct ft_manifests hosts = ft_manifests_load(folder);
    struct recovery recovery = {.folder = folder};
    struct ft_error foreign;
    struct ft_error error;
    bool readable = ft_report_load(&recovery.run, folder, &error) == 0;
    bool well;

    if (ft_report_check_owner(folder, &foreign) == 0)
        ft_manifests_confirm(&hosts, folder);
    if (ft_report_check_owner(folder, &foreign) < 0) {
        /* Others' runs that need nothing are no trouble in a shared directory. */
        if (ft_manifests_outcome(hosts, &recovery.run) != FT_RUN_COMPLETED)
            ft_texts_add(&recovery.done.problems, foreign.text);
        replace_run(&recovery, (struct ft_run){0});
    } else if (readable ? recover_hosts(&recovery, hosts) : ft_manifests_any_alive(hosts)) {
        if (to_stdout)
            ft_say("%s: the run is still alive, and is left alone", ft_path_base(folder));
    } else if (!readable) {
        ft_texts_add(&recovery.done.problems, error.text);
    }
    well = tell_results(&recovery, to_stdout);
    ft_run_free(&recovery.run);
    ft_run_free(&recovery.done);
    ft_manifests_free(&hosts);
    return well;
}

enum ft_presence ft_recover_presence(const char *folder)
{
    struct ft_manifests hosts = ft_manifests_load_local(folder);
    enum ft_presence presence = FT_RUN_IS_GONE;

    FT_EACH (host, hosts) {
        bool guardian_is_at_work = host->alive && !host->ended && host->processes.count > 1;

        if (host->local && is_alive(host))
            presence = guardian_is_at_work ? FT_RUN_IS_RESCUING : FT_RUN_IS_HERE;
        FT_EACH (process, host->processes)
            if (presence && process->rank != FT_NONE &&
                ft_process_examine((pid_t)process->pid).alive)
                presence = FT_RUN_IS_HERE;
    }
    ft_manifests_free(&hosts);
    return presence;
}
