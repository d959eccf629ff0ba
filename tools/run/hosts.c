#include "tools/run/hosts.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "store/path.h"
#include "store/record.h"
#include "tools/run/process.h"

int ft_hosts_path(char *path, const char *folder, const char *host, struct ft_error *error)
{
    if (strchr(host, '/'))
        return ft_error_set(error, 0, "the host name %s has a slash in it", host);
    return ft_path_format(path, error, "%s/hosts/%s.json", folder, host);
}

static bool any_process_alive(const json_t *host)
{
    char boot[40];

    ft_record_this_boot(boot);
    FT_EACH_JSON (entry, json_object_get(host, "processes")) {
        struct ft_process process = ft_process_examine((pid_t)ft_json_number(entry, "pid"));

        if (process.alive && process.birth == ft_json_number(entry, "birth") &&
            ft_json_is(host, "boot", boot))
            return true;
    }
    return false;
}

static json_t *load_host(const char *path)
{
    char name[FT_HOST_SIZE];
    struct ft_error error;
    struct stat status;
    json_t *host = ft_json_load(path, &error);
    int64_t seen = stat(path, &status) == 0 ? ft_nanoseconds(status.st_mtim) : 0;
    bool local;

    if (!host && error.code == ENOENT)
        return NULL;
    if (!host)
        return json_pack("{so so}", "path", ft_json_text(path), "error", ft_json_text(error.text));
    ft_record_this_host(name);
    local = ft_json_is(host, "host", name);
    json_object_set_new(host, "path", ft_json_text(path));
    json_object_set_new(host, "local", json_boolean(local));
    json_object_set_new(host, "seen", json_integer(seen));
    json_object_set_new(host, "alive",
                        json_boolean(local ? any_process_alive(host)
                                           : !ft_json_flag(host, "ended") &&
                                                 ft_wall_time() - seen < FT_MISSED_HEARTBEAT));
    return host;
}

json_t *ft_hosts_load(const char *folder)
{
    json_t *hosts = json_array();
    const struct dirent *entry;
    struct ft_error ignored;
    char path[PATH_MAX];
    DIR *listing = ft_path_format(path, &ignored, "%s/hosts", folder) == 0 ? opendir(path) : NULL;

    while (listing && (entry = readdir(listing))) {
        const char *dot = strrchr(entry->d_name, '.');

        if (dot && strcmp(dot, ".json") == 0 &&
            ft_path_format(path, &ignored, "%s/hosts/%s", folder, entry->d_name) == 0)
            json_array_append_new(hosts, load_host(path));
    }
    if (listing)
        closedir(listing);
    return hosts;
}

bool ft_hosts_any(const json_t *hosts, const char *flag)
{
    FT_EACH_JSON (host, (json_t *)hosts)
        if (ft_json_flag(host, flag))
            return true;
    return false;
}

int64_t ft_hosts_last_seen(const json_t *hosts)
{
    uint64_t latest = 0;

    FT_EACH_JSON (host, (json_t *)hosts)
        latest = ft_max(latest, ft_json_number(host, "seen"));
    return latest ? (int64_t)latest : ft_wall_time();
}

/* Rank 0's host records success when its own ranks have ended, since it may be killed then. */
const char *ft_hosts_verdict(const json_t *report, const json_t *hosts)
{
    if (ft_json_is(report, "outcome", "failed"))
        return "failed";
    if (ft_hosts_any(hosts, "alive"))
        return "running";
    FT_EACH_JSON (host, (json_t *)hosts)
        if (!ft_json_flag(host, "ended"))
            return "lost";
    return ft_json_is(report, "outcome", "completed") ? "completed" : "lost";
}

void ft_hosts_remove(const char *folder, const char *host)
{
    char path[PATH_MAX];
    struct ft_error ignored;

    if (ft_hosts_path(path, folder, host, &ignored) < 0)
        return;
    unlink(path);
    *strrchr(path, '/') = '\0';
    rmdir(path);
}
