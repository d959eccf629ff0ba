#include "tools/support/lock.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/host.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/support/process.h"

/* Another host's clock may differ, so a lock's age is also how long this process has seen it. */
struct watch {
    char holder[NAME_MAX + 1];
    struct ft_stopwatch held;
};

static bool is_stale(const char *path, struct watch *watch, int64_t stale)
{
    const char *holder = ft_path_base(path);
    const char *at = strchr(holder, '@');
    char host[FT_HOST_SIZE];
    struct stat status;

    if (strcmp(watch->holder, holder) != 0)
        *watch = (struct watch){0};
    snprintf(watch->holder, sizeof watch->holder, "%.255s", holder);
    ft_host_name(host);
    if (at && strcmp(at + 1, host) == 0)
        return !ft_process_examine((pid_t)strtol(holder, NULL, 10)).alive;
    return ft_stopwatch_read(&watch->held) > stale ||
           (lstat(path, &status) == 0 &&
            ft_wall_time() - ft_nanoseconds(status.st_mtim) > stale + FT_CLOCK_SKEW);
}

static void break_if_stale(const char *folder, struct watch *watch, int64_t stale)
{
    DIR *listing = opendir(folder);
    const struct dirent *entry;
    struct ft_error ignored;
    char path[PATH_MAX];

    while (listing && (entry = readdir(listing)))
        if (entry->d_name[0] != '.' &&
            ft_path_format(path, &ignored, "%s/%s", folder, entry->d_name) == 0 &&
            is_stale(path, watch, stale))
            unlink(path);
    if (listing)
        closedir(listing);
    rmdir(folder);
}

static int move_in(const char *draft, const char *folder, int64_t stale, struct ft_error *error)
{
    struct ft_stopwatch waited = {0};
    struct watch watch = {0};

    while (rename(draft, folder) < 0) {
        /* Release 1 locked with a symbolic link, which a killed run may have left. */
        if (errno == ENOTDIR && unlink(folder) == 0)
            continue;
        if (errno != EEXIST && errno != ENOTEMPTY && errno != EISDIR && errno != ENOENT)
            return ft_error_set(error, errno, "cannot create %s", folder);
        if (ft_stopwatch_read(&waited) > FT_WAIT_LOCK)
            return ft_error_set(error, EBUSY, "another process holds %s", folder);
        break_if_stale(folder, &watch, stale);
        ft_sleep(FT_MILLISECOND + waited.elapsed / 20);
    }
    return 0;
}

int ft_lock_take(struct ft_lock *lock, const char *folder, const char *name, int64_t stale,
                 struct ft_error *error)
{
    char holder[FT_HOST_SIZE + 48];
    char host[FT_HOST_SIZE];
    char draft[PATH_MAX];
    char file[PATH_MAX];
    int fd;

    ft_host_name(host);
    snprintf(holder, sizeof holder, "%d-%d-%lx@%s", getpid(), ft_kernel_thread_id(), ft_wall_time(),
             host);
    if (ft_path_format(lock->folder, error, "%s/%s.lock", folder, name) < 0 ||
        ft_path_format(lock->file, error, "%s/%s", lock->folder, holder) < 0 ||
        ft_path_format(draft, error, "%s/.%s", folder, holder) < 0 ||
        ft_path_format(file, error, "%s/%s", draft, holder) < 0)
        return -1;
    fd = mkdir(draft, 0755) < 0 ? -1 : open(file, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || close(fd) < 0) {
        ft_error_set(error, errno, "cannot create %s", lock->folder);
    } else if (move_in(draft, lock->folder, stale, error) == 0) {
        utimensat(AT_FDCWD, lock->file, NULL, 0); /* the wait is no part of its age */
        return 0;
    }
    unlink(file);
    rmdir(draft);
    return -1;
}

void ft_lock_release(const struct ft_lock *lock)
{
    unlink(lock->file);
    rmdir(lock->folder);
}

int ft_lock_commit(const struct ft_lock *lock, const char *path, const char *text, bool durable,
                   struct ft_error *error)
{
    int fd = ft_sys_open(lock->file, O_WRONLY, 0);
    int failure =
        fd < 0 || ft_io_write(fd, text, strlen(text), 0) < 0 || (durable && ft_sys_fsync(fd) < 0)
            ? errno
            : 0;

    if (fd >= 0 && ft_sys_close(fd) < 0 && !failure)
        failure = errno;
    if (!failure && ft_sys_rename(lock->file, path) < 0)
        failure = errno;
    ft_lock_release(lock);
    if (failure)
        return ft_error_set(error, failure == ENOENT ? ESTALE : failure, "cannot write %s", path);
    return durable ? ft_io_sync_parent(path, error) : 0;
}
