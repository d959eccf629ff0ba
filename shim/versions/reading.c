#include "shim/versions/reading.h"

#include <errno.h>
#include <stdatomic.h>

#include "common/base.h"
#include "common/kernel.h"
#include "common/sys.h"

enum { MOST_WAITING = 32, FREE = 0, BUSY = -1 };

static struct waiting {
    _Atomic int fd_plus_one; /* or FREE, or BUSY */
    uint64_t inode;
} all[MOST_WAITING];

static _Atomic int count;

bool ft_reading_is_locked(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};

    if (ft_sys_fcntl_lock(fd, FT_OFD_GETLK, &lock) < 0)
        return errno == EINVAL; /* the kernel is too old to tell */
    return lock.l_type != F_UNLCK;
}

/* Half of the room is for the threads that get here at the same time. */
int ft_reading_open(int directory, const char *name, int flags)
{
    ft_reading_catch_up();
    if (count >= MOST_WAITING / 2)
        return -1;
    return (int)syscall(SYS_openat, directory, name, flags | O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

void ft_reading_close(int fd)
{
    struct stat status;

    if (fd < 0)
        return;
    if (!ft_reading_is_locked(fd) || ft_sys_fstat(fd, &status) < 0) {
        ft_sys_close(fd);
        return;
    }
    for (struct waiting *place = all; place < all + MOST_WAITING; place++)
        if (atomic_compare_exchange_strong(&place->fd_plus_one, &(int){FREE}, BUSY)) {
            place->inode = status.st_ino;
            place->fd_plus_one = fd + 1;
            count++;
            return;
        }
}

/* Returns whether it has to wait on. The program may have closed it, and have its number by now. */
static bool close_unless_locked(int fd, uint64_t inode)
{
    struct stat status;

    if (ft_sys_fstat(fd, &status) < 0 || status.st_ino != inode)
        return false;
    if (ft_reading_is_locked(fd))
        return true;
    ft_sys_close(fd);
    return false;
}

void ft_reading_catch_up(void)
{
    int saved = errno;

    for (struct waiting *place = all; count && place < all + MOST_WAITING; place++) {
        int fd_plus_one = place->fd_plus_one;
        bool waits_on;

        if (fd_plus_one <= FREE ||
            !atomic_compare_exchange_strong(&place->fd_plus_one, &fd_plus_one, BUSY))
            continue;
        waits_on = close_unless_locked(fd_plus_one - 1, place->inode);
        place->fd_plus_one = waits_on ? fd_plus_one : FREE;
        count -= !waits_on;
    }
    errno = saved;
}
