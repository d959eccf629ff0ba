/* What Linux has and glibc 2.17 does not name. All of it is safe in a signal handler. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FT_OFD_GETLK = 36,
    FT_OFD_SETLK = 37,
    FT_RENAME_EXCHANGE = 2,
    FT_MEMBARRIER_PRIVATE_EXPEDITED = 8,
    FT_MEMBARRIER_REGISTER_PRIVATE_EXPEDITED = 16,
};

static inline pid_t ft_kernel_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* Its descriptor closes on exec. */
static inline int ft_kernel_memory_file(const char *name)
{
    return (int)syscall(__NR_memfd_create, name, 1);
}

/* At most 256 bytes. A kernel that has none to give has no memory files either, so no guardian. */
static inline void ft_kernel_random(void *bytes, size_t length)
{
    while (syscall(__NR_getrandom, bytes, length, 0) < 0 && errno == EINTR)
        continue;
}

/* fstatat, which no one version of glibc's symbols has on both sides of 2.33. */
static inline int ft_kernel_stat(int directory, const char *name, struct stat *status, int flags)
{
    return (int)syscall(SYS_newfstatat, directory, name, status, flags);
}
