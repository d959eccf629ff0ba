#include "tools/report/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "tools/support/process.h"

/* clang-format off */
#define FT_SUBJECT struct ft_listed
static const struct ft_schema file_schema = FT_SCHEMA(0,
    FT_MEMBER(source, PATH, 0), FT_MEMBER(rank, NUMBER, 0), FT_MEMBER(reason, TEXT, 0));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_listed_process
static const struct ft_schema process_schema = FT_SCHEMA(0,
    FT_MEMBER(pid, COUNT, 0), FT_MEMBER(birth, COUNT, 0), FT_MEMBER(rank, NUMBER, FT_JSON_ALWAYS),
    FT_MEMBER(dead, FLAG, 0));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_unheard
static const struct ft_schema unheard_schema = FT_SCHEMA(0,
    FT_MEMBER(host, TEXT, 0),
    FT_MEMBER(seen, COUNT, 0));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_manifest
static const struct ft_schema schema = FT_SCHEMA(0,
    FT_MEMBER(host, TEXT, 0), FT_MEMBER(boot, TEXT, 0), FT_MEMBER(states, PATH, FT_JSON_LIST),
    FT_MEMBER(fast_path, PATH, FT_JSON_LIST), FT_MEMBER(include, PATH, 0),
    FT_MEMBER(keep_paths, FLAG, 0), FT_MEMBER(since, TIME, 0),
    FT_MEMBER(protected, OBJECT, FT_JSON_LIST, &file_schema),
    FT_MEMBER(unprotected, OBJECT, FT_JSON_LIST, &file_schema),
    FT_MEMBER(processes, OBJECT, FT_JSON_LIST, &process_schema), FT_MEMBER(written, OBJECT, FT_JSON_LIST, &file_schema), FT_MEMBER(began, COUNT, 0),
    FT_MEMBER(exclude, PATH, 0), FT_MEMBER(companion_limit, COUNT, 0), FT_MEMBER(whole_commits, FLAG, 0),
    FT_MEMBER(joined, COUNT, 0), FT_MEMBER(keeps, PATH, FT_JSON_LIST), FT_MEMBER(spans_hosts, FLAG, 0),
    FT_MEMBER(is_large, FLAG, 0),
    FT_MEMBER_AS("voucher", heartbeat_host, TEXT, 0),
    FT_MEMBER_AS("vouches", beats_for_others, FLAG, 0),
    FT_MEMBER(unheard, OBJECT, FT_JSON_LIST, &unheard_schema),
    FT_MEMBER(busy, FLAG, 0),
    FT_MEMBER(ended, FLAG, 0));
/* clang-format on */

const char *ft_manifest_path(const char *folder, const char *host)
{
    return ft_format("%s/hosts/%s.json", folder, host);
}

int ft_manifest_save(const struct ft_manifest *manifest, const char *folder, struct ft_error *error)
{
    const char *path = ft_manifest_path(folder, manifest->host);

    if (strchr(manifest->host, '/'))
        return ft_error_set(error, 0, "the host name %s has a slash in it", manifest->host);
    return ft_io_make_parents(path, false, error) < 0
               ? -1
               : ft_json_save(&schema, manifest, path, error);
}

bool ft_manifest_remove(const char *folder, const struct ft_manifest *host)
{
    struct ft_manifests others =
        host->beats_for_others ? ft_manifests_load(folder) : (struct ft_manifests){0};

    FT_EACH (other, others)
        if (*other->heartbeat_host && !other->error)
            utimensat(AT_FDCWD, ft_manifest_path(folder, other->host),
                      (struct timespec[]){ft_timespec(other->seen), ft_timespec(other->seen)},
                      AT_SYMLINK_NOFOLLOW);
    ft_manifests_free(&others);
    if (!strchr(host->host, '/'))
        unlink(ft_manifest_path(folder, host->host));
    return rmdir(ft_format("%s/hosts", folder)) == 0;
}

bool ft_manifest_has_expired(const struct ft_manifest *host)
{
    bool has_files = !host->local && host->protected.count;

    FT_EACH (state, host->states)
        has_files |= host->local && access(*state, F_OK) == 0;
    return !host->error && !has_files && ft_wall_time() - host->seen > FT_WAIT_UNSEEN_HOST;
}

void ft_manifest_free(struct ft_manifest *manifest)
{
    ft_json_free(&schema, manifest);
}

static bool any_process_alive(const struct ft_manifest *host)
{
    char boot[FT_BOOT_SIZE];

    ft_host_boot(boot);
    FT_EACH (listed, host->processes) {
        struct ft_process process = ft_process_examine((pid_t)listed->pid);

        if (process.alive && process.birth == listed->birth && strcmp(host->boot, boot) == 0)
            return true;
    }
    return false;
}

static void load(struct ft_manifests *hosts, const char *path)
{
    char name[FT_HOST_SIZE];
    struct ft_manifest host;
    struct ft_error error;
    struct stat status;

    ft_host_name(name);
    if (ft_json_load(&schema, &host, path, &error) < 0) {
        if (error.code == ENOENT)
            return;
        host.error = ft_text(error.text);
    } else if (strchr(host.host, '/')) {
        host.error = ft_format("%s names a host with a slash in it", path);
    } else {
        host.seen = stat(path, &status) == 0 ? ft_nanoseconds(status.st_mtim) : 0;
        host.local = strcmp(host.host, name) == 0;
        host.joined = host.joined ? host.joined : host.began;
    }
    FT_APPEND(*hosts, host);
}

static int64_t covered_until(const struct ft_manifest *hub, const char *host)
{
    FT_EACH (lost, hub->unheard)
        if (ft_same(lost->host, host))
            return lost->seen;
    return hub->seen;
}

static void judge(struct ft_manifests hosts)
{
    const struct ft_manifest *hub = NULL;

    FT_EACH (host, hosts)
        hub = host->beats_for_others ? host : hub;
    FT_EACH (host, hosts) {
        if (hub && ft_same(host->heartbeat_host, hub->host))
            host->seen = (int64_t)ft_max(host->seen, covered_until(hub, host->host));
        host->alive = !host->error && (host->local ? any_process_alive(host)
                                                   : !host->ended && ft_wall_time() - host->seen <
                                                                         FT_WAIT_HEARTBEAT);
    }
}

struct ft_manifests ft_manifests_load_local(const char *folder)
{
    struct ft_manifests hosts = {0};
    char name[FT_HOST_SIZE];

    ft_host_name(name);
    load(&hosts, ft_manifest_path(folder, name));
    if (hosts.count && *hosts.items->heartbeat_host && !strchr(hosts.items->heartbeat_host, '/'))
        load(&hosts, ft_manifest_path(folder, hosts.items->heartbeat_host));
    judge(hosts);
    while (hosts.count > 1)
        ft_manifest_free(&hosts.items[--hosts.count]);
    return hosts;
}

static bool is_in_doubt(const struct ft_manifest *host)
{
    int64_t age = ft_wall_time() - host->seen;

    return !host->local && !host->error && !host->ended &&
           (age < -FT_WAIT_HEARTBEAT || (age >= FT_WAIT_HEARTBEAT && age < FT_CLOCK_SKEW));
}

/* What has been watched is remembered: a time that stood still, and a host whose time moves. */
void ft_manifests_confirm(struct ft_manifests *hosts, const char *folder)
{
    enum { STILL = 1 };
    static _Thread_local struct ft_map watched;
    struct ft_manifests later;
    bool watches = false;

    FT_EACH (host, *hosts) {
        uint64_t known =
            ft_map_get(&watched, ft_key(ft_format("%s %s %ld", folder, host->host, host->seen)));

        watches |= is_in_doubt(host) &&
                   (!known || (known != STILL && ft_now() - (int64_t)known > FT_WAIT_HEARTBEAT));
        host->alive = is_in_doubt(host) ? known != STILL : host->alive;
    }
    if (!watches)
        return;
    for (int64_t end = ft_now() + FT_WAIT_CHANGE; ft_now() < end; ft_progress++)
        ft_sleep(FT_SECOND / 10);
    later = ft_manifests_load(folder);
    FT_EACH (host, later) {
        bool stood = false;

        FT_EACH (before, *hosts)
            stood |= ft_same(before->host, host->host) && before->seen == host->seen;
        ft_map_set(&watched, ft_key(ft_format("%s %s %ld", folder, host->host, host->seen)),
                   stood ? STILL : ft_now());
        host->alive = is_in_doubt(host) ? !stood : host->alive;
    }
    ft_manifests_free(hosts);
    *hosts = later;
}

struct ft_manifests ft_manifests_load(const char *folder)
{
    DIR *listing = opendir(ft_format("%s/hosts", folder));
    struct ft_manifests hosts = {0};
    const struct dirent *entry;

    while (listing && (entry = readdir(listing)))
        if (fnmatch("*.json", entry->d_name, 0) == 0)
            load(&hosts, ft_format("%s/hosts/%s", folder, entry->d_name));
    if (listing)
        closedir(listing);
    judge(hosts);
    return hosts;
}

void ft_manifests_free(struct ft_manifests *hosts)
{
    FT_EACH (host, *hosts)
        ft_manifest_free(host);
    FT_CLEAR(*hosts);
}

bool ft_manifests_any_alive(struct ft_manifests hosts)
{
    FT_EACH (host, hosts)
        if (host->alive)
            return true;
    return false;
}

/* Rank 0's host records success when its own ranks have ended, since it may be killed then. */
enum ft_outcome ft_manifests_outcome(struct ft_manifests hosts, const struct ft_run *run)
{
    if (run->outcome == FT_RUN_FAILED)
        return FT_RUN_FAILED;
    if (ft_manifests_any_alive(hosts))
        return FT_RUN_RUNNING;
    FT_EACH (host, hosts)
        if (!host->ended)
            return FT_RUN_LOST;
    return run->outcome == FT_RUN_COMPLETED ? FT_RUN_COMPLETED : FT_RUN_LOST;
}
