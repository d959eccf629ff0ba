#include "tools/command/restart.h"

#include <string.h>

#include "store/log.h"
#include "tools/command/hostfile.h"
#include "tools/run/process.h"
#include "tools/run/report.h"

#define PROBE_PATIENCE (20 * FT_SECOND)

static json_t *signature_of(const struct ft_launch *launch)
{
    static const char *const keys[] = {"kind", "rank", "host", "code", "signal"};
    const json_t *cause = json_object_get(launch->report, "cause");
    json_t *signature = json_object();

    if (!json_is_object(cause))
        json_object_set_new(signature, "status", json_integer(launch->status));
    for (size_t i = 0; json_is_object(cause) && i < FT_COUNT(keys); i++)
        json_object_set(signature, keys[i], json_object_get(cause, keys[i]));
    return signature;
}

static bool committed_anything_new(const struct ft_restarts *restarts, const json_t *files)
{
    FT_EACH_JSON (entry, (json_t *)files) {
        bool is_new = ft_report_file_is_sound(entry) && ft_json_number(entry, "commits") > 0;

        FT_EACH_JSON (old, restarts->last_files)
            is_new &= !*ft_json_get(entry, "xxh128") ||
                      !ft_json_is(old, "xxh128", ft_json_get(entry, "xxh128"));
        if (is_new)
            return true;
    }
    return false;
}

static bool is_futile(struct ft_restarts *restarts, const struct ft_launch *launch)
{
    json_t *files = json_object_get(launch->report, "files");
    json_t *signature = signature_of(launch);
    bool barren = !committed_anything_new(restarts, files);
    bool futile =
        barren && restarts->last_was_barren && json_equal(signature, restarts->last_failure);

    json_decref(restarts->last_failure);
    json_decref(restarts->last_files);
    restarts->last_failure = signature;
    restarts->last_files = json_incref(files);
    restarts->last_was_barren = barren;
    return futile;
}

static bool answers_probe(const char *probe, const char *name)
{
    char *arguments[] = {"/bin/sh", "-c", (char *)probe, "sh", (char *)name, NULL};
    struct ft_error error;
    pid_t child = ft_process_spawn(
        &(struct ft_spawn){.arguments = arguments, .input = -1, .output = -1}, &error);

    return child < 0 || ft_process_await(child, PROBE_PATIENCE, NULL) == 0;
}

static const char *reason_to_drop(const struct ft_restarts *restarts, json_t *host,
                                  const json_t *report)
{
    const char *name = ft_json_get(host, "name");

    if (ft_hostfile_same_host(name, ft_json_get(json_object_get(report, "cause"), "host")))
        json_object_set_new(host, "blame", json_integer(ft_json_number(host, "blame") + 1));
    if (ft_json_number(host, "blame") >= 2)
        return "it has been the cause twice";
    if (restarts->probe)
        return answers_probe(restarts->probe, name) ? NULL : "it is unreachable: the probe failed";
    FT_EACH_JSON (silent, json_object_get(report, "silent_hosts"))
        if (json_is_string(silent) && ft_hostfile_same_host(name, json_string_value(silent)))
            return "it is unreachable: it fell silent during the run";
    return NULL;
}

static bool drop_hosts(struct ft_restarts *restarts, const json_t *report)
{
    bool any = false;

    FT_EACH_JSON (host, restarts->hosts) {
        const char *reason =
            json_object_get(host, "dropped") ? NULL : reason_to_drop(restarts, host, report);

        if (reason) {
            ft_log_info("leaving out host %s: %s", ft_json_get(host, "name"), reason);
            json_object_set_new(host, "dropped", json_true());
            any = true;
        }
    }
    return any;
}

/* A line that gives no slots is taken to hold its even share of the ranks. */
static bool has_enough_hosts(const struct ft_restarts *restarts)
{
    long listed = (long)json_array_size(restarts->hosts);
    long share = restarts->ranks > listed ? (restarts->ranks + listed - 1) / listed : 1;
    long slots[2] = {0}; /* in all, and left */
    long left = 0;

    FT_EACH_JSON (host, restarts->hosts) {
        long own = ft_json_number(host, "slots") ? ft_json_number(host, "slots") : share;

        slots[0] += own;
        slots[1] += json_object_get(host, "dropped") ? 0 : own;
        left += !json_object_get(host, "dropped");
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

    if (launch->report && !restarts->ranks)
        restarts->ranks = ft_json_number(launch->report, "ranks");
    if (ft_launch_stop_signal() ||
        ft_json_is(json_object_get(launch->report, "cause"), "kind", "terminated")) {
        ft_log_always("not restarting: the job was asked to stop");
        return false;
    }
    /* Another attempt would do the finished work again, over its results. */
    if (launch->report && !launch->failed) {
        ft_log_always("not restarting: the command failed, but only after the job had completed");
        return false;
    }
    if (attempt > restarts->most) {
        ft_log_always("not restarting: all %ld restarts are used up", restarts->most);
        return false;
    }
    /* On other hosts, the same failure need not come again. */
    if (restarts->hosts && drop_hosts(restarts, launch->report))
        return has_enough_hosts(restarts);
    if (futile)
        ft_log_always(
            "not restarting: two attempts in a row failed the same way and committed nothing new");
    return !futile;
}
