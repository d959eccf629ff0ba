#include "store/rescue_lock.h"

#include <fcntl.h>
#include <stdint.h>

#include "common/kernel.h"
#include "common/sys.h"

#define LOCKED_BYTE (INT64_MAX - 1)

static struct flock lock_of(short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = LOCKED_BYTE, .l_len = 1};
}

bool ft_rescue_lock_take(int fd)
{
    struct flock lock = lock_of(F_WRLCK);

    return ft_sys_fcntl_lock(fd, FT_OFD_SETLK, &lock) == 0;
}

/* Another program's lock on the whole file covers that byte too. */
bool ft_rescue_lock_is_held(int fd)
{
    struct flock lock = lock_of(F_RDLCK);

    return ft_sys_fcntl_lock(fd, FT_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
           lock.l_start == LOCKED_BYTE;
}
