#include "common/io.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "common/base.h"
#include "common/kernel.h"
#include "common/path.h"
#include "common/sys.h"

#define CACHED_BYTES (64 * FT_MEBIBYTE) /* of a copy, for the verifier to read */

_Atomic uint64_t ft_progress;

ssize_t ft_io_read(int fd, void *buffer, size_t length, uint64_t offset)
{
    size_t done = 0;

    while (done < length) {
        ssize_t count =
            ft_sys_pread(fd, (char *)buffer + done, length - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        if (count > 0)
            done += count;
    }
    return (ssize_t)done;
}

bool ft_io_is_hole(int fd, uint64_t length, uint64_t offset)
{
    off_t data = ft_sys_lseek(fd, (off_t)offset, SEEK_DATA);
    struct stat status;

    if (data >= 0)
        return (uint64_t)data >= offset + length;
    return errno == ENXIO && ft_sys_fstat(fd, &status) == 0 &&
           (uint64_t)status.st_size >= offset + length;
}

int ft_io_write(int fd, const void *buffer, size_t length, uint64_t offset)
{
    size_t done = 0;

    while (done < length) {
        ssize_t count =
            ft_sys_pwrite(fd, (const char *)buffer + done, length - done, (off_t)(offset + done));
        if (count == 0)
            errno = ENOSPC;
        if (count <= 0 && errno != EINTR)
            return -1;
        if (count > 0)
            done += count;
    }
    return 0;
}

size_t ft_io_read_text(const char *path, char *text, size_t size)
{
    int fd = ft_sys_open(path, O_RDONLY | O_NONBLOCK, 0);
    ssize_t count = fd < 0 ? 0 : ft_io_read(fd, text, size - 1, 0);
    size_t length = count < 0 ? 0 : count;

    ft_io_close(&fd);
    text[length] = '\0';
    return length;
}

int64_t ft_io_read_number(const char *path, const char *key)
{
    char text[4096];
    const char *at = ft_io_read_text(path, text, sizeof text) ? strstr(text, key) : NULL;

    if (!at)
        return -1;
    at += strlen(key);
    return isdigit((unsigned char)at[strspn(at, " \t")]) ? strtoll(at, NULL, 10) : -1;
}

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static struct msghdr packet(struct iovec *data, union rights *rights)
{
    return (struct msghdr){
        .msg_iov = data, .msg_iovlen = 1, .msg_control = rights, .msg_controllen = sizeof *rights};
}

ssize_t ft_io_send(int socket, const void *bytes, size_t length, int fd)
{
    union rights rights = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec data = {(void *)bytes, length};
    struct msghdr message = packet(&data, &rights);

    memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
    if (fd < 0)
        message.msg_controllen = 0;
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t ft_io_receive(int socket, void *bytes, size_t length, int flags, int *fd)
{
    union rights rights = {0};
    struct iovec data = {bytes, length};
    struct msghdr message = packet(&data, &rights);
    ssize_t count = recvmsg(socket, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    *fd = -1;
    if (count >= 0 && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&rights.header), sizeof *fd);
    return count;
}

void ft_io_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        ft_sys_close(*fd);
    *fd = -1;
    errno = saved;
}

void ft_io_close_from(int first)
{
    DIR *listing = opendir("/proc/self/fd");

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (fd >= first && fd != dirfd(listing))
            ft_sys_close(fd);
    }
    if (listing)
        closedir(listing);
}

int ft_io_open_when_free(const char *path)
{
    int fd = ft_sys_open(path, O_RDONLY | O_NONBLOCK, 0);

    return fd < 0 && errno == EWOULDBLOCK ? ft_sys_open(path, O_RDONLY, 0) : fd;
}

int ft_io_open_own(const char *path, int flags, struct ft_error *error)
{
    struct stat status;
    int fd = ft_sys_open(path, flags | O_NOFOLLOW | O_NONBLOCK, 0600);

    if (fd < 0 && errno == ELOOP)
        return ft_error_set(error, 0, "%s is a symbolic link", path);
    if (fd < 0)
        return ft_error_set(error, errno, "cannot open %s", path);
    if (ft_sys_fstat(fd, &status) < 0)
        ft_error_set(error, errno, "cannot examine %s", path);
    else if (!S_ISREG(status.st_mode))
        ft_error_set(error, 0, "%s is not a regular file", path);
    else if (status.st_uid != geteuid())
        ft_error_set(error, 0, "%s is owned by another user (%u)", path, status.st_uid);
    else
        return fd;
    ft_io_close(&fd);
    return -1;
}

static int create_draft(char *temporary, const char *path, mode_t mode, struct ft_error *error)
{
    int flags = O_RDWR | O_CREAT | O_EXCL;
    int fd;

    if (ft_path_format(temporary, error, "%s.new", path) < 0)
        return -1;
    fd = ft_sys_open(temporary, flags, mode);
    if (fd < 0 && errno == EEXIST && ft_sys_unlink(temporary) == 0)
        fd = ft_sys_open(temporary, flags, mode);
    return fd < 0 ? ft_error_set(error, errno, "cannot write %s", path) : fd;
}

int ft_io_save(const char *path, const char *text, struct ft_error *error)
{
    char temporary[PATH_MAX];
    int fd = create_draft(temporary, path, 0644, error);
    int failure = fd >= 0 && ft_io_write(fd, text, strlen(text), 0) < 0 ? errno : 0;

    if (fd < 0)
        return -1;
    if ((ft_sys_close(fd) < 0 || (!failure && ft_sys_rename(temporary, path) < 0)) && !failure)
        failure = errno;
    if (failure)
        ft_sys_unlink(temporary);
    return failure ? ft_error_set(error, failure, "cannot write %s", path) : 0;
}

int ft_io_replace(const char *path, const void *content, size_t length, mode_t mode, bool durable,
                  struct ft_error *error)
{
    char temporary[PATH_MAX];
    int fd = create_draft(temporary, path, mode, error);

    if (fd < 0)
        return -1;
    if (ft_io_write(fd, content, length, 0) < 0 || (durable && ft_sys_fsync(fd) < 0) ||
        ft_sys_rename(temporary, path) < 0) {
        ft_error_set(error, errno, "cannot write %s", path);
        ft_sys_unlink(temporary);
        ft_io_close(&fd);
    } else if (durable && ft_io_sync_parent(path, error) < 0) {
        ft_io_close(&fd);
    }
    return fd;
}

int ft_io_sync_parent(const char *path, struct ft_error *error)
{
    char parent[PATH_MAX];
    int result = 0;
    int fd;

    ft_path_parent(parent, path);
    fd = ft_sys_open(parent, O_RDONLY | O_DIRECTORY, 0);
    if ((fd < 0 || ft_sys_fsync(fd) < 0) && errno != EINVAL && errno != ENOTSUP && errno != EACCES)
        result = ft_error_set(error, errno, "cannot sync %s", parent);
    ft_io_close(&fd);
    return result;
}

static int check_way(const char *directory, struct ft_error *error)
{
    char above[PATH_MAX];
    struct stat status;

    if (ft_kernel_stat(AT_FDCWD, directory, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode) && status.st_uid && status.st_uid != geteuid())
        return ft_error_set(error, 0, "%s is a symbolic link of another user's (%u)", directory,
                            status.st_uid);
    ft_path_parent(above, directory);
    return strlen(above) > 1 ? check_way(above, error) : 0;
}

int ft_io_make_parents(const char *path, bool durable, struct ft_error *error)
{
    char parent[PATH_MAX];
    struct stat status;

    ft_path_parent(parent, path);
    if (ft_sys_lstat(parent, &status) == 0)
        return check_way(parent, error);
    if (errno != ENOENT || strcmp(parent, path) == 0)
        return ft_error_set(error, errno, "cannot use %s", parent);
    if (ft_io_make_parents(parent, durable, error) < 0)
        return -1;
    if (ft_sys_mkdir(parent, strstr(parent, "/.ftshim") ? 0755 : 0777) < 0 && errno != EEXIST)
        return ft_error_set(error, errno, "cannot create %s", parent);
    return durable ? ft_io_sync_parent(parent, error) : 0;
}

int ft_io_make_private(const char *path, struct ft_error *error)
{
    if (ft_sys_mkdir(path, 0700) < 0 && errno != EEXIST)
        return ft_error_set(error, errno, "cannot create %s", path);
    return ft_io_check_private(path, error);
}

int ft_io_check_private(const char *path, struct ft_error *error)
{
    struct stat status;

    if (ft_sys_lstat(path, &status) < 0)
        return ft_error_set(error, errno, "cannot examine %s", path);
    if (S_ISLNK(status.st_mode))
        return ft_error_set(error, 0, "%s is a symbolic link", path);
    if (!S_ISDIR(status.st_mode))
        return ft_error_set(error, 0, "%s is not a directory", path);
    if (status.st_uid != geteuid())
        return ft_error_set(error, 0, "%s is owned by another user (%u)", path, status.st_uid);
    if (status.st_mode & 022)
        return ft_error_set(error, 0, "%s can be written by other users", path);
    return 0;
}

void ft_io_write_back(int fd, struct ft_writeback *state, uint64_t length, uint64_t end)
{
    const size_t last = FT_COUNT(state->marks) - 1;

    state->unstarted += length;
    if (state->unstarted < 8 * FT_MEBIBYTE)
        return;
    /* Only a hint: the fsync that follows decides. Waiting consumes the write error that the
     * fsync must report, so the wait is on a second descriptor. */
    ft_sys_sync_file_range(fd, (off_t)state->marks[last], (off_t)(end - state->marks[last]),
                           SYNC_FILE_RANGE_WRITE);
    if (state->marks[1] > state->marks[0] && !state->never_waits) {
        char name[FT_DESCRIPTOR_PATH];
        int twin = ft_sys_open(ft_path_of_descriptor(name, fd), O_RDONLY, 0);
        off_t start = (off_t)state->marks[0];

        if (twin >= 0)
            ft_sys_sync_file_range(twin, start, (off_t)state->marks[1] - start,
                                   SYNC_FILE_RANGE_WAIT_BEFORE);
        /* A long copy then reuses a few pages, and does not add to the job's memory. */
        if (state->marks[0] >= CACHED_BYTES)
            posix_fadvise(twin, start, (off_t)state->marks[1] - start, POSIX_FADV_DONTNEED);
        ft_io_close(&twin);
    }
    memmove(state->marks, state->marks + 1, last * sizeof state->marks[0]);
    state->marks[last] = end;
    state->unstarted = 0;
}
