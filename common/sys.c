#include "common/sys.h"

#include <sys/syscall.h>
#include <unistd.h>

int ft_sys_open(const char *path, int flags, mode_t mode)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

int ft_sys_close(int fd)
{
    return (int)syscall(SYS_close, fd);
}

ssize_t ft_sys_pread(int fd, void *buffer, size_t length, off_t offset)
{
    return syscall(SYS_pread64, fd, buffer, length, offset);
}

ssize_t ft_sys_pwrite(int fd, const void *buffer, size_t length, off_t offset)
{
    return syscall(SYS_pwrite64, fd, buffer, length, offset);
}

int ft_sys_dup2(int fd, int other)
{
    return fd == other ? fd : (int)syscall(SYS_dup3, fd, other, 0);
}

off_t ft_sys_lseek(int fd, off_t offset, int whence)
{
    return syscall(SYS_lseek, fd, offset, whence);
}

int ft_sys_ftruncate(int fd, off_t length)
{
    return (int)syscall(SYS_ftruncate, fd, length);
}

int ft_sys_fsync(int fd)
{
    return (int)syscall(SYS_fsync, fd);
}

int ft_sys_sync_file_range(int fd, off_t offset, off_t length, unsigned flags)
{
    return (int)syscall(SYS_sync_file_range, fd, offset, length, flags);
}

int ft_sys_fstat(int fd, struct stat *status)
{
    return (int)syscall(SYS_fstat, fd, status);
}

int ft_sys_lstat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int ft_sys_fstatfs(int fd, struct statfs *status)
{
    return (int)syscall(SYS_fstatfs, fd, status);
}

int ft_sys_flock(int fd, int operation)
{
    return (int)syscall(SYS_flock, fd, operation);
}

int ft_sys_fcntl_lock(int fd, int command, struct flock *lock)
{
    return (int)syscall(SYS_fcntl, fd, command, lock);
}

int ft_sys_mkdir(const char *path, mode_t mode)
{
    return (int)syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}

int ft_sys_link(const char *from, const char *to)
{
    return (int)syscall(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int ft_sys_rename(const char *from, const char *to)
{
    return (int)syscall(SYS_renameat, AT_FDCWD, from, AT_FDCWD, to);
}

int ft_sys_unlink(const char *path)
{
    return (int)syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}
