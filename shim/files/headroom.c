#include "shim/files/headroom.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "common/io.h"

/* Past this, a high number would cost the kernel a large table, and the program has plenty. */
#define AMPLE 65536

bool ft_headroom_lift(int *fd)
{
    struct rlimit limit;
    int lifted;

    if (*fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return true;
    /* Growing the kernel's table takes milliseconds, so it waits until room is getting short. */
    if ((rlim_t)*fd < limit.rlim_cur / 32 || (rlim_t)*fd >= limit.rlim_cur)
        return true;
    if (limit.rlim_cur > AMPLE || limit.rlim_cur == limit.rlim_max ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) < 0)
        return false;
    lifted = fcntl(*fd, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);
    setrlimit(RLIMIT_NOFILE, &limit);
    if (lifted < 0)
        return false;
    ft_io_close(fd);
    *fd = lifted;
    return true;
}

bool ft_headroom_can_spare(int fd)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd < limit.rlim_cur / 4 ||
           (rlim_t)fd >= limit.rlim_cur;
}

uint64_t ft_headroom_largest_file(void)
{
    struct rlimit size = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_FSIZE, &size);
    return size.rlim_cur;
}
