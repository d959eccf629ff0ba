#include "tools/report/report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/support/lock.h"

int ft_report_load_alone(struct ft_run *run, const char *folder, struct ft_error *error)
{
    const char *path = ft_format("%s/" FT_REPORT, folder);

    if (ft_json_load(&ft_run_schema, run, path, error) < 0)
        return -1;
    if (run->format > FT_REPORT_FORMAT)
        ft_error_set(error, 0, "%s has a newer format than this ftshim reads", path);
    else if (run->format < 1 || !*run->run || !(run->outcome || run->rest))
        ft_error_set(error, 0, "%s is corrupt: it lacks its format, run or outcome", path);
    else
        return 0;
    ft_run_free(run);
    ft_json_blank(&ft_run_schema, run);
    return -1;
}

static int check_owner(const char *folder, const char *name, struct ft_error *error)
{
    const char *path = *name ? ft_format("%s/%s", folder, name) : folder;
    struct stat status;
    if (lstat(path, &status) == 0 && status.st_uid != geteuid())
        return ft_error_set(error, 0, "%s is owned by another user (%u); run this as that user",
                            path, status.st_uid);
    return 0;
}

int ft_report_check_host(const char *folder, const char *host, struct ft_error *error)
{
    const char *const parts[] = {
        "",       FT_REPORT,   "hosts", "mirror", "undone",
        "claims", FT_SPANNING, FT_NEWS, "kept",   ft_format("hosts/%s.json", host)};
    int result = 0;

    for (size_t i = 0; result == 0 && i < FT_COUNT(parts); i++)
        result = check_owner(folder, parts[i], error);
    return result;
}

int ft_report_check_owner(const char *folder, struct ft_error *error)
{
    const char *hosts = ft_format("%s/hosts", folder);
    DIR *listing = opendir(hosts);
    int result = ft_report_check_host(folder, "", error);

    for (const struct dirent *entry; result == 0 && listing && (entry = readdir(listing));)
        result = check_owner(hosts, entry->d_name, error);
    if (listing)
        closedir(listing);
    return result;
}

bool ft_report_claim(const char *folder, const char *name, const char *claimant)
{
    const char *path = ft_format("%s/claims/%s", folder, name);
    char holder[PATH_MAX] = "";
    struct ft_error ignored;
    int fd;

    /* Where claims cannot be stored, publishing still loses nothing. */
    if (ft_io_make_parents(path, false, &ignored) < 0)
        return true;
    fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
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
    const char *path = ft_format("%s/claims", folder);
    DIR *listing = opendir(path);

    if (!listing)
        return;
    while ((entry = readdir(listing)))
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(path);
}

/* A cause can be added to by whoever gave it. */
static bool may_replace_cause(const struct ft_cause *stored, const struct ft_cause *cause)
{
    return !stored ||
           (!cause->presumed && (stored->presumed || ft_same(stored->witness, cause->witness)));
}

static void add_texts(struct ft_texts *texts, struct ft_texts news)
{
    FT_EACH (text, news)
        ft_texts_add(texts, ft_text_as_utf8(*text));
}

static void merge_leftovers(struct ft_run *run, const struct ft_run *news)
{
    struct ft_leftovers both[] = {news->left_behind, run->left_behind};
    struct ft_leftovers merged = {0};
    struct ft_map known = {0};

    FT_EACH (entry, news->companions)
        ft_map_set(&known, ft_key(ft_format("%s:%s", entry->host, entry->source)), true);
    for (size_t i = 0; i < FT_COUNT(both); i++)
        FT_EACH (file, both[i]) {
            uint64_t key = ft_key(ft_format("%s:%s", file->host, file->path));

            if (!ft_map_get(&known, key))
                FT_APPEND(merged, *file);
            ft_map_set(&known, key, true);
        }
    ft_map_clear(&known);
    ft_leftovers_trim(&merged);
    FT_CLEAR(run->left_behind);
    run->left_behind = merged;
}

void ft_report_overlay(struct ft_run *run, const struct ft_run *news)
{
    size_t stacks = run->stacks.count;

    if (news->outcome && run->outcome != FT_RUN_FAILED)
        run->outcome = news->outcome;
    if (news->cause && may_replace_cause(run->cause, news->cause))
        run->cause = news->cause;
    run->ended = news->ended ? news->ended : run->ended;
    if (news->stalled_since)
        run->stalled_since = news->stalled_since == FT_NONE ? 0 : news->stalled_since;
    run->exec = news->exec ? news->exec : run->exec;
    run->unheard |= news->unheard;
    if (news->knows_restart_point) {
        run->restart_point = news->restart_point;
        FT_CLEAR(run->being_written);
        FT_EXTEND(run->being_written, news->being_written);
    }
    FT_EACH (directory, news->fast_path)
        ft_texts_add(&run->fast_path, *directory);
    if (news->files.count)
        ft_entries_merge(&run->files, news->files);
    if (news->companions.count)
        ft_entries_merge(&run->companions, news->companions);
    if (news->companions.count || news->left_behind.count)
        merge_leftovers(run, news);
    ft_modules_add(&run->modules, news->modules);
    if (!run->names.count)
        FT_EXTEND(run->names, news->names);
    if (news->waiting.count)
        FT_CLEAR(run->waiting);
    add_texts(&run->waiting, news->waiting);
    add_texts(&run->warnings, news->warnings);
    add_texts(&run->problems, news->problems);
    add_texts(&run->silent_hosts, news->silent_hosts);
    FT_EACH (stack, news->stacks) {
        bool known = false;

        for (const struct ft_stack *old = run->stacks.items;
             stacks && old < run->stacks.items + stacks; old++)
            known |= old->ranks.items == stack->ranks.items &&
                     old->frames.items == stack->frames.items && ft_same(old->call, stack->call);
        if (!known)
            FT_APPEND(run->stacks, *stack);
    }
}

bool ft_report_has_posts(const char *folder)
{
    return access(ft_format("%s/" FT_NEWS, folder), F_OK) == 0;
}

/* Journals go once this has returned, so it must last. */
int ft_report_post(const char *folder, const char *host, const struct ft_run *news,
                   struct ft_error *error)
{
    const char *path = ft_format("%s/" FT_NEWS "/%016lx-%s.json", folder, ft_wall_time(), host);
    char *text = ft_json_print(&ft_run_schema, news, true);
    int fd = -1;

    for (int attempt = 0; fd < 0 && attempt < 3;
         attempt++) /* a merge may remove the folder meanwhile */
        if (ft_io_make_parents(path, true, error) == 0)
            fd = ft_io_replace(path, text, strlen(text), 0644, true, error);
    free(text);
    return fd < 0 ? -1 : ft_sys_close(fd);
}

static int is_post(const struct dirent *entry)
{
    return fnmatch("*.json", entry->d_name, 0) == 0;
}

/* Adds the paths of those that it took to TAKEN. Their entries are merged all at once. */
static void take_posts(struct ft_run *run, const char *folder, struct ft_texts *taken)
{
    struct dirent **names = NULL;
    int count = scandir(ft_format("%s/" FT_NEWS, folder), &names, is_post, alphasort);
    struct ft_run results = {0};
    struct ft_error ignored;

    for (int i = 0; i < count; free(names[i++])) {
        const char *path = ft_format("%s/" FT_NEWS "/%s", folder, names[i]->d_name);
        struct ft_run post;

        if (ft_json_load(&ft_run_schema, &post, path, &ignored) < 0)
            continue;
        ft_run_add_results(&results, &post);
        post.files.count = post.companions.count = post.left_behind.count = post.problems.count = 0;
        ft_report_overlay(run, &post);
        ft_run_free(&post);
        FT_APPEND(*taken, path);
    }
    ft_report_overlay(run, &results);
    ft_run_free(&results);
    free(names);
}

int ft_report_load(struct ft_run *run, const char *folder, struct ft_error *error)
{
    struct ft_texts taken = {0};

    if (ft_report_load_alone(run, folder, error) < 0)
        return -1;
    take_posts(run, folder, &taken);
    FT_CLEAR(taken);
    return 0;
}

static int merge_once(struct ft_run *run, const char *folder, const struct ft_run *base,
                      const struct ft_run *news, struct ft_error *error)
{
    const char *path = ft_format("%s/" FT_REPORT, folder);
    struct ft_texts posts = {0};
    struct ft_lock lock;
    char *text;
    int result;

    if (ft_io_make_parents(path, false, error) < 0 ||
        ft_lock_take(&lock, folder, "report", FT_WAIT_STALE_REPORT, error) < 0)
        return -1;
    if (ft_report_load_alone(run, folder, error) <
        0) { /* One that only cannot be read just now must not be replaced. */
        if (!base || (error->code && error->code != ENOENT)) {
            ft_lock_release(&lock);
            return -1;
        }
        *run = *base;
    }
    take_posts(run, folder, &posts);
    ft_report_overlay(run, news);
    text = ft_json_print(&ft_run_schema, run, false);
    /* Only a report that tells of saved files is worth the wait for a disk. It stays so whatever
     * the news is, since its journals may be gone. */
    result = ft_lock_commit(
        &lock, path, text,
        run->files.count || run->companions.count || news->files.count || posts.count, error);
    free(text);
    FT_EACH (post, posts)
        if (result == 0)
            unlink(*post);
    if (posts.count)
        rmdir(ft_format("%s/" FT_NEWS, folder));
    FT_CLEAR(posts);
    if (result < 0)
        ft_run_free(run);
    return result;
}

int ft_report_merge(struct ft_run *result, const char *folder, const struct ft_run *base,
                    const struct ft_run *news, struct ft_error *error)
{
    for (int attempt = 0; merge_once(result, folder, base, news, error) < 0; attempt++)
        if (error->code != ESTALE || attempt == 3)
            return -1;
    return 0;
}
