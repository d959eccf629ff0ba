/* The store's system calls. Tests replace sys.c at link time to fail them or to cut the power.
 *
 * Each has the contract of its namesake. They go straight to the kernel: inside the preloaded
 * library they must not meet its own wrappers, nor be points where a thread can be cancelled.
 */
#pragma once

#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/types.h>
#include <sys/vfs.h>
#include <unistd.h>

int ft_sys_open(const char *path, int flags, mode_t mode); /* adds O_CLOEXEC */
int ft_sys_close(int fd);
ssize_t ft_sys_pread(int fd, void *buffer, size_t length, off_t offset);
ssize_t ft_sys_pwrite(int fd, const void *buffer, size_t length, off_t offset);
off_t ft_sys_lseek(int fd, off_t offset, int whence);
int ft_sys_dup2(int fd, int other);
int ft_sys_ftruncate(int fd, off_t length);
int ft_sys_fsync(int fd);
int ft_sys_sync_file_range(int fd, off_t offset, off_t length, unsigned flags);
int ft_sys_fstat(int fd, struct stat *status);
int ft_sys_lstat(const char *path, struct stat *status);
int ft_sys_fstatfs(int fd, struct statfs *status);
int ft_sys_flock(int fd, int operation);
int ft_sys_fcntl_lock(int fd, int command, struct flock *lock);
int ft_sys_mkdir(const char *path, mode_t mode);
int ft_sys_link(const char *from, const char *to);
int ft_sys_rename(const char *from, const char *to);
int ft_sys_unlink(const char *path);
