#include "tools/launcher/restart.h"

#include "common/deadlines.h"
#include "common/log.h"
#include "tools/support/process.h"

/* A kept text, which is the same for failures that are alike. */
static const char *signature_of(const struct ft_launch *launch)
{
    const struct ft_cause *cause = launch->run.cause;

    return cause ? ft_format("%d %ld %s %ld %s", cause->kind, cause->rank, cause->host, cause->code,
                             cause->signal)
                 : ft_format("%d", launch->status);
}

static bool committed_anything_new(const struct ft_restarts *restarts, struct ft_entries files)
{
    FT_EACH (entry, files) {
        bool is_new = ft_entry_is_sound(entry) && (entry->commits > 0 || *entry->previous);

        FT_EACH (old, restarts->last_files)
            is_new &= !*entry->xxh128 || !ft_same(old->xxh128, entry->xxh128);
        if (is_new)
            return true;
    }
    return false;
}

static bool has_new_restart_point(const struct ft_run *run)
{
    if (run->restart_point && run->restart_point->as_of >= run->started)
        FT_EACH (file, run->restart_point->files)
            if (!file->follows_entry && !ft_entries_find(run->files, file->host, file->path))
                return true;
    return false;
}

static bool is_futile(struct ft_restarts *restarts, const struct ft_launch *launch)
{
    bool barren = !committed_anything_new(restarts, launch->run.files) &&
                  !has_new_restart_point(&launch->run);
    bool futile = barren && restarts->last_was_barren &&
                  ft_same(signature_of(launch), restarts->last_failure);

    FT_CLEAR(restarts->last_files);
    FT_EXTEND(restarts->last_files, launch->run.files);
    restarts->last_failure = signature_of(launch);
    restarts->last_was_barren = barren;
    return futile;
}

static bool answers_probe(const char *probe, const char *name)
{
    char *arguments[] = {"/bin/sh", "-c", (char *)probe, "sh", (char *)name, NULL};
    struct ft_error error;
    pid_t child = ft_process_spawn(
        &(struct ft_spawn){.arguments = arguments, .input = -1, .output = -1}, &error);

    return child < 0 || ft_process_await(child, FT_WAIT_PROBE, NULL) == 0;
}

static const char *reason_to_drop(const struct ft_restarts *restarts, struct ft_host_line *host,
                                  const struct ft_run *run)
{
    host->blame += run->cause && ft_hostfile_same_host(host->name, run->cause->host);
    if (host->blame >= 2)
        return "it has been the cause twice";
    if (restarts->probe)
        return answers_probe(restarts->probe, host->name) ? NULL
                                                          : "it is unreachable: the probe failed";
    FT_EACH (silent, run->silent_hosts)
        if (ft_hostfile_same_host(host->name, *silent))
            return "it is unreachable: it fell silent during the run";
    return NULL;
}

static bool drop_hosts(struct ft_restarts *restarts, const struct ft_run *run)
{
    bool any = false;

    FT_EACH (host, restarts->hosts) {
        const char *reason = host->dropped ? NULL : reason_to_drop(restarts, host, run);

        if (reason) {
            ft_log_info("leaving out host %s: %s", host->name, reason);
            host->dropped = any = true;
        }
    }
    return any;
}

/* A line that gives no slots is taken to hold its even share of the ranks. */
static bool has_enough_hosts(const struct ft_restarts *restarts)
{
    long listed = (long)restarts->hosts.count;
    long share = restarts->ranks > listed ? (restarts->ranks + listed - 1) / listed : 1;
    long slots[2] = {0}; /* in all, and left */
    long left = 0;

    FT_EACH (host, restarts->hosts) {
        long own = host->slots ? host->slots : share;

        slots[0] += own;
        slots[1] += host->dropped ? 0 : own;
        left += !host->dropped;
    }
    if (left >= (long)ft_max(restarts->fewest_hosts, 1) &&
        (restarts->fewest_hosts || !restarts->same_command ||
         slots[1] >= (long)ft_min(restarts->ranks, slots[0])))
        return true;
    ft_log_always(
        "not restarting: too few hosts are left (%ld of %ld, with %ld slots for %ld ranks)", left,
        listed, slots[1], restarts->ranks);
    return false;
}

bool ft_restarts_allow(struct ft_restarts *restarts, const struct ft_launch *launch, long attempt)
{
    bool futile = is_futile(restarts, launch);

    if (!restarts->ranks)
        restarts->ranks = launch->run.ranks;
    if (ft_launch_stop_signal() ||
        (launch->run.cause && launch->run.cause->kind == FT_CAUSE_TERMINATED)) {
        ft_log_always("not restarting: the job was asked to stop");
        return false;
    }
    /* Another attempt would do the finished work again, over its results. */
    if (launch->folder && !launch->failed) {
        ft_log_always("not restarting: the command failed, but only after the job had completed");
        return false;
    }
    if (attempt > restarts->most) {
        ft_log_always("not restarting: all %ld restarts are used up", restarts->most);
        return false;
    }
    /* On other hosts, the same failure need not come again. */
    if (drop_hosts(restarts, &launch->run))
        return has_enough_hosts(restarts);
    if (futile)
        ft_log_always(
            "not restarting: two attempts in a row failed the same way and committed nothing new");
    return !futile;
}
