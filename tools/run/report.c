#include "tools/run/report.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/io.h"
#include "store/path.h"
#include "tools/run/lock.h"

json_t *ft_report_load(const char *folder, struct ft_error *error)
{
    char path[PATH_MAX];
    json_t *report;

    if (ft_path_format(path, error, "%s/" FT_REPORT, folder) < 0 ||
        !(report = ft_json_load(path, error)))
        return NULL;
    if (ft_json_number(report, "format") > FT_REPORT_FORMAT)
        ft_error_set(error, 0, "%s has a newer format than this ftshim reads", path);
    else if (ft_json_number(report, "format") < 1 || !*ft_json_get(report, "run") ||
             !*ft_json_get(report, "outcome"))
        ft_error_set(error, 0, "%s is corrupt: it lacks its format, run or outcome", path);
    else
        return report;
    json_decref(report);
    return NULL;
}

static int check_owner(const char *folder, const char *name, struct ft_error *error)
{
    char path[PATH_MAX];
    struct stat status;

    if (ft_path_format(path, error, "%s%s%s", folder, *name ? "/" : "", name) < 0)
        return -1;
    if (lstat(path, &status) == 0 && status.st_uid != geteuid())
        return ft_error_set(error, 0, "%s is owned by another user (%u); run this as that user",
                            path, status.st_uid);
    return 0;
}

int ft_report_check_owner(const char *folder, struct ft_error *error)
{
    static const char *const parts[] = {"", FT_REPORT, "hosts", "mirror", "undone", "claims"};
    const struct dirent *entry;
    char hosts[PATH_MAX];
    int result = ft_path_format(hosts, error, "%s/hosts", folder);
    DIR *listing = result < 0 ? NULL : opendir(hosts);

    for (size_t i = 0; result == 0 && i < FT_COUNT(parts); i++)
        result = check_owner(folder, parts[i], error);
    while (result == 0 && listing && (entry = readdir(listing)))
        result = check_owner(hosts, entry->d_name, error);
    if (listing)
        closedir(listing);
    return result;
}

bool ft_report_claim(const char *folder, const char *name, const char *claimant)
{
    char holder[PATH_MAX] = "";
    char path[PATH_MAX];
    struct ft_error ignored;
    int fd;

    /* Where claims cannot be stored, publishing still loses nothing. */
    if (ft_path_format(path, &ignored, "%s/claims/%s", folder, name) < 0 ||
        ft_io_make_parents(path, false, &ignored) < 0)
        return true;
    fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno != EEXIST)
        return true;
    /* Release 1 made symbolic links. A claim that stays empty was cut off, and is anyone's. */
    for (int waits = 0; fd < 0 && waits < 200; waits++, ft_sleep(FT_MILLISECOND))
        if (readlink(path, holder, sizeof holder - 1) > 0 ||
            (ft_io_read_text(path, holder, sizeof holder) && *holder))
            return strcmp(holder, claimant) == 0;
    fd = fd < 0 ? open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC) : fd;
    if (fd >= 0) {
        dprintf(fd, "%s", claimant);
        close(fd);
    }
    return true;
}

void ft_report_forget_claims(const char *folder)
{
    const struct dirent *entry;
    struct ft_error ignored;
    char path[PATH_MAX];
    DIR *listing = ft_path_format(path, &ignored, "%s/claims", folder) == 0 ? opendir(path) : NULL;

    if (!listing)
        return;
    while ((entry = readdir(listing)))
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(path);
}

json_t *ft_report_new_file(int rank, const char *host, const char *source)
{
    return json_pack("{so so so sn ss sb sn sn sn sn sn}", "rank",
                     rank < 0 ? json_null() : json_integer(rank), "host", ft_json_text(host),
                     "source", ft_json_text(source), "destination", "state", "lost", "verified",
                     false, "commit", "as_of", "bytes", "xxh128", "displaced");
}

json_t *ft_report_find_file(const json_t *files, const char *host, const char *source)
{
    json_t *wanted = ft_json_text(source);
    json_t *found = NULL;

    FT_EACH_JSON (entry, (json_t *)files)
        if (json_equal(json_object_get(entry, "source"), wanted) && ft_json_is(entry, "host", host))
            found = entry;
    json_decref(wanted);
    return found;
}

bool ft_report_file_is_sound(const json_t *entry)
{
    return ft_json_is(entry, "state", "flushed") || ft_json_is(entry, "state", "closed") ||
           ft_json_is(entry, "state", "rolled-back");
}

bool ft_report_file_is_unchecked(const json_t *entry)
{
    return ft_report_file_is_sound(entry) && json_is_false(json_object_get(entry, "verified"));
}

/* An entry that is only `withdrawn` takes the older one away. */
static void merge_files(json_t *report, json_t *news)
{
    json_t *lists[] = {json_object_get(report, "files"), news};
    json_t *latest = json_object();
    json_t *files = json_array();
    const char *key;
    json_t *value;

    for (size_t i = 0; i < FT_COUNT(lists); i++)
        FT_EACH_JSON (entry, lists[i]) {
            json_t *name =
                ft_json_format("%s:%s", ft_json_get(entry, "host"), ft_json_get(entry, "source"));

            json_object_set(latest, json_string_value(name), entry);
            json_decref(name);
        }
    json_object_foreach (latest, key, value)
        if (!ft_json_flag(value, "withdrawn"))
            json_array_append(files, value);
    json_object_set_new(report, "files", files);
    json_decref(latest);
}

/* A cause can be added to by whoever gave it. One from `recover` only says that none is known. */
static bool may_replace_cause(const json_t *stored, const json_t *cause)
{
    return !json_is_object(stored) ||
           (!ft_json_flag(cause, "presumed") &&
            (ft_json_flag(stored, "presumed") ||
             ft_json_is(stored, "witness", ft_json_get(cause, "witness"))));
}

static void overlay(json_t *report, const json_t *news)
{
    bool failed = ft_json_is(report, "outcome", "failed");
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)news, key, value) {
        if (strcmp(key, "files") == 0)
            merge_files(report, value);
        else if (json_is_array(value) && json_array_size(json_object_get(report, key)))
            FT_EACH_JSON (item, value)
                ft_json_add_once(ft_json_list(report, key), json_incref(item));
        else if (strcmp(key, "cause") == 0 ? may_replace_cause(json_object_get(report, key), value)
                                           : !(failed && strcmp(key, "outcome") == 0))
            json_object_set(report, key, value);
    }
}

static json_t *merge_once(const char *folder, const json_t *base, const json_t *news,
                          struct ft_error *error)
{
    char path[PATH_MAX];
    struct ft_lock lock;
    json_t *report;
    char *text;

    if (ft_path_format(path, error, "%s/" FT_REPORT, folder) < 0 ||
        ft_io_make_parents(path, false, error) < 0 ||
        ft_lock_take(&lock, folder, "report", 10 * FT_SECOND, error) < 0)
        return NULL;
    report = ft_report_load(folder, error);
    /* One that only cannot be read just now must not be replaced. */
    if (!report && base && (!error->code || error->code == ENOENT))
        report = json_deep_copy(base);
    if (report)
        overlay(report, news);
    text = report ? ft_json_print(report) : NULL;
    if (!text)
        ft_lock_release(&lock);
    /* Only a report that tells of saved files is worth the wait for a disk. */
    if (!text || ft_lock_commit(&lock, path, text, json_array_size(json_object_get(news, "files")),
                                error) < 0) {
        json_decref(report);
        report = NULL;
    }
    free(text);
    return report;
}

json_t *ft_report_merge(const char *folder, const json_t *base, const json_t *news,
                        struct ft_error *error)
{
    json_t *report = merge_once(folder, base, news, error);

    for (int attempt = 0; !report && error->code == ESTALE && attempt < 3; attempt++)
        report = merge_once(folder, base, news, error);
    return report;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_type != DT_REG;
}

json_t *ft_report_folders(const char *work_dir, struct ft_error *error)
{
    char path[PATH_MAX];
    char runs[PATH_MAX];
    struct dirent **names;
    struct stat status;
    json_t *folders;
    int count;

    if (!realpath(work_dir, path) || stat(path, &status) < 0 ||
        (errno = ENOTDIR, !S_ISDIR(status.st_mode))) {
        ft_error_set(error, errno, "cannot use %s", work_dir);
        return NULL;
    }
    if (ft_path_format(runs, error, "%s/" FT_RUNS, path[1] ? path : "") < 0)
        return NULL;
    count = scandir(runs, &names, is_visible, alphasort);
    if (count < 0 && errno != ENOENT) {
        ft_error_set(error, errno, "cannot read %s", runs);
        return NULL;
    }
    folders = json_array();
    for (int i = 0; i < count; i++) {
        if (ft_path_format(path, error, "%s/%s", runs, names[i]->d_name) == 0)
            json_array_append_new(folders, json_string_nocheck(path));
        free(names[i]);
    }
    if (count >= 0)
        free(names);
    return folders;
}

void ft_report_work_dir(char *work_dir, const char *folder)
{
    char runs[PATH_MAX];

    ft_path_parent(runs, folder);
    ft_path_parent(work_dir, runs);
}
