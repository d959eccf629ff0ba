/* A preload that does the least that the guarantee needs, and nothing else: it gives each HDF5 file
 * one file beside it, and copies old bytes there before they are lost. It keeps no order, checks
 * nothing and could restore nothing. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST = 1024 };

static struct {
    int side;
    off_t size;
} files[MOST];

static void keep(int fd, off_t start, off_t end)
{
    end = end < files[fd].size ? end : files[fd].size;
    for (off_t data; start < end && (data = lseek(fd, start, SEEK_DATA)) >= 0 && data < end;) {
        off_t stop = end - data > 1 << 20 ? lseek(fd, data, SEEK_HOLE) : end;
        off_t to = start = data;

        if (copy_file_range(fd, &start, files[fd].side, &to, (stop < end ? stop : end) - start,
                            0) <= 0)
            return;
    }
}

int ftruncate(int fd, off_t length)
{
    if (fd < MOST && files[fd].side) {
        keep(fd, length, files[fd].size);
        files[fd].size = length;
    }
    return (int)syscall(SYS_ftruncate, fd, length);
}

int open(const char *path, int flags, ...)
{
    int is_ours =
        strlen(path) > 3 && strcmp(path + strlen(path) - 3, ".h5") == 0 && (flags & O_RDWR);
    char side[4200];
    struct stat status;
    va_list arguments;
    int fd;

    va_start(arguments, flags);
    fd = (int)syscall(SYS_openat, AT_FDCWD, path, is_ours ? flags & ~O_TRUNC : flags,
                      va_arg(arguments, int));
    va_end(arguments);
    if (!is_ours || fd < 0 || fd >= MOST || fstat(fd, &status) < 0)
        return fd;
    snprintf(side, sizeof side, "%s.side", path);
    files[fd].side = (int)syscall(SYS_openat, AT_FDCWD, side, O_RDWR | O_CREAT, 0600);
    files[fd].size = status.st_size;
    syscall(SYS_pwrite64, files[fd].side, &status, sizeof status, 0);
    if ((flags & O_TRUNC) && status.st_size)
        ftruncate(fd, 0);
    return fd;
}

ssize_t pwrite(int fd, const void *bytes, size_t count, off_t offset)
{
    if (fd < MOST && files[fd].side) {
        keep(fd, offset, offset + (off_t)count);
        files[fd].size =
            files[fd].size > offset + (off_t)count ? files[fd].size : offset + (off_t)count;
    }
    return syscall(SYS_pwrite64, fd, bytes, count, offset);
}

int close(int fd)
{
    if (fd >= 0 && fd < MOST && files[fd].side) {
        syscall(SYS_close, files[fd].side);
        files[fd].side = 0;
    }
    return (int)syscall(SYS_close, fd);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
int ftruncate64(int fd, off_t length) __attribute__((alias("ftruncate")));
ssize_t pwrite64(int fd, const void *bytes, size_t count, off_t offset)
    __attribute__((alias("pwrite")));
