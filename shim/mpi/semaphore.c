#include "shim/mpi/semaphore.h"

#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/log.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/mpi/abi.h"

#define PAUSE (5 * FT_MILLISECOND)

/* It is read, since a mapping of a file that something else has cut short would raise SIGBUS. */
static bool is_held(int fd)
{
    sem_t copy;
    int value;

    return ft_io_read(fd, &copy, sizeof copy, 0) == sizeof copy &&
           sem_getvalue(&copy, &value) == 0 && value == 0;
}

static bool stays_held(int fd)
{
    for (struct ft_stopwatch waited = {0}; is_held(fd); ft_sleep(PAUSE))
        if (ft_stopwatch_read(&waited) >= FT_WAIT_SEMAPHORE)
            return true;
    return false;
}

/* Only the name goes, as it does whenever a job has opened such a file. So a job that is merely
 * stopped with the semaphore keeps it. */
void ft_semaphore_drop_if_stale(const char *path)
{
    char name[sizeof "/dev/shm/" + NAME_MAX];
    struct ft_error ignored;
    int fd;

    if (ft_abi.family != FT_ABI_OPEN_MPI)
        return;
    snprintf(name, sizeof name, "/dev/shm/sem.OMPIO_%s", ft_path_base(path));
    fd = ft_io_open_own(name, O_RDONLY, &ignored);
    if (fd >= 0 && stays_held(fd) && ft_sys_unlink(name) == 0)
        ft_log_info("removed %s, a lock of Open MPI's that another job has left held", name);
    ft_io_close(&fd);
}
