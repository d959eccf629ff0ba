#include "shim/files/rescued.h"

#include <errno.h>
#include <fcntl.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/log.h"
#include "shim/core/rank.h"
#include "shim/lookup/libc.h"
#include "store/rescue_lock.h"

#define PAUSE (50 * FT_MILLISECOND)

/* Returns whether to look again. */
static bool pause_for(const char *path, struct ft_stopwatch *waited)
{
    int64_t before = waited->elapsed;

    if (ft_stopwatch_read(waited) >= FT_SECOND && before < FT_SECOND)
        ft_log_info("waiting for an earlier job's rescue of %s", path);
    if (ft_rank.active)
        ft_rank.slot->writes++; /* this is no hang */
    ft_sleep(PAUSE);
    return waited->elapsed < FT_WAIT_EARLIER_RESCUE;
}

/* The file is closed between looks, because a rescue does not write to one that is open. */
int ft_rescued_open(const char *path, int flags, mode_t mode)
{
    struct ft_stopwatch waited = {0};

    for (bool is_patient = true;; is_patient = pause_for(path, &waited)) {
        int fd = FT_LIBC(open)(path, flags, mode);
        int saved = errno;

        if (fd < 0 || !is_patient || !ft_rescue_lock_is_held(fd)) {
            errno = saved;
            return fd;
        }
        ft_io_close(&fd);
    }
}

void ft_rescued_await(const char *path)
{
    struct stat status;
    int fd = ft_kernel_stat(AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode)
                 ? ft_rescued_open(path, O_RDONLY | O_CLOEXEC, 0)
                 : -1;

    ft_io_close(&fd);
}
