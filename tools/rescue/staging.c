#include "tools/rescue/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/hash.h"
#include "common/host.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/rescue/pool.h"

static const char *tag_for(const struct stat *original)
{
    char host[FT_HOST_SIZE];

    ft_host_name(host);
    return ft_format("%lx-%lx", original->st_ino, XXH3_64bits(host, strlen(host)));
}

static int create(const char *path, mode_t mode)
{
    int fd = ft_sys_open(path, O_RDWR | O_CREAT | O_EXCL, mode);

    if (fd < 0 && errno == EEXIST && ft_sys_unlink(path) == 0)
        fd = ft_sys_open(path, O_RDWR | O_CREAT | O_EXCL, mode);
    return fd;
}

static int begin(struct ft_staging *staging, const char *name, const char *tag,
                 struct ft_error *error)
{
    char directory[PATH_MAX];

    *staging = (struct ft_staging){.fd = -1};
    ft_path_parent(directory, name);
    if (ft_io_make_parents(name, true, error) < 0)
        return -1;
    return ft_path_format(staging->path, error, "%s/.ftshim-%s.partial", directory, tag);
}

int ft_staging_write(struct ft_staging *staging, struct ft_view *view, const struct stat *like,
                     const char *name, const char *tag, struct ft_error *error)
{
    int result;

    if (begin(staging, name, tag ? tag : tag_for(like), error) < 0)
        return -1;
    ft_pool_unlock();
    staging->fd = create(staging->path, (like->st_mode & 0777) | S_IRUSR);
    if (staging->fd < 0)
        result = ft_error_set(error, errno, "cannot write %s", name);
    else
        result = ft_copy_whole(view, staging->fd, name, staging->digest, error);
    if (result == 0) {
        fchmod(staging->fd, (like->st_mode & 0777) | S_IRUSR);
        futimens(staging->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, like->st_mtim});
    } else {
        ft_staging_discard(staging);
    }
    ft_pool_lock();
    return result;
}

static int copy_link(struct ft_staging *staging, const char *from, const struct stat *status,
                     const char *name, struct ft_error *error)
{
    char target[PATH_MAX] = "";

    if (begin(staging, name, tag_for(status), error) < 0)
        return -1;
    ft_sys_unlink(staging->path);
    if (readlink(from, target, sizeof target - 1) < 0 || symlink(target, staging->path) < 0)
        return ft_error_set(error, errno, "cannot write %s", name);
    utimensat(AT_FDCWD, staging->path, (struct timespec[]){status->st_atim, status->st_mtim},
              AT_SYMLINK_NOFOLLOW);
    return 0;
}

bool ft_staging_link(struct ft_staging *staging, const char *from, struct stat *status,
                     const char *name)
{
    struct ft_error ignored;

    if (!from || ft_sys_lstat(from, status) < 0 ||
        begin(staging, name, tag_for(status), &ignored) < 0)
        return false;
    ft_sys_unlink(staging->path);
    if (ft_sys_link(from, staging->path) < 0)
        return false;
    staging->fd = ft_sys_open(staging->path, O_RDONLY | O_NOFOLLOW, 0);
    return true;
}

int ft_staging_copy(struct ft_staging *staging, const char *from, struct stat *status,
                    const char *name, struct ft_error *error)
{
    return ft_staging_copy_unless(staging, from, status, name, NULL, error);
}

int ft_staging_copy_unless(struct ft_staging *staging, const char *from, struct stat *status,
                           const char *name, const _Atomic bool *is_cancelled,
                           struct ft_error *error)
{
    struct ft_view view;
    int result;
    int fd;

    if (ft_sys_lstat(from, status) == 0 && S_ISLNK(status->st_mode))
        return copy_link(staging, from, status, name, error);
    fd = ft_io_open_own(from, O_RDONLY, error);

    if (fd < 0)
        return -1;
    if (ft_sys_fstat(fd, status) < 0) {
        result = ft_error_set(error, errno, "cannot examine %s", from);
    } else {
        view = ft_plain_view(fd, status);
        view.is_cancelled = is_cancelled;
        result = ft_staging_write(staging, &view, status, name, NULL, error);
    }
    ft_io_close(&fd);
    return result;
}

/* A network file system may report a failed write only when the file is closed. */
static int sync_and_close(struct ft_staging *staging, const char *name, struct ft_error *error)
{
    int failure = 0;

    if (staging->fd < 0)
        return 0;
    if (!staging->is_synced && ft_sys_fsync(staging->fd) < 0)
        failure = errno;
    if (ft_sys_close(staging->fd) < 0 && !failure)
        failure = errno;
    staging->fd = -1;
    return failure ? ft_error_set(error, failure, "cannot write %s", name) : 0;
}

int ft_staging_publish(struct ft_staging *staging, struct ft_publication *publication,
                       struct ft_error *error)
{
    int result;

    /* The owner of a borrowed file forgets it next, so its new name must be on disk by then. */
    publication->syncs_later = !staging->is_borrowed && ft_pool_sync_later(publication->name);
    ft_pool_unlock();
    result = sync_and_close(staging, publication->name, error);
    if (result == 0)
        result = ft_publish(staging->path, publication, error);
    if (result < 0)
        ft_staging_discard(staging);
    ft_pool_lock();
    return result;
}

void ft_staging_discard(struct ft_staging *staging)
{
    ft_io_close(&staging->fd);
    if (!staging->is_borrowed)
        ft_sys_unlink(staging->path);
}
