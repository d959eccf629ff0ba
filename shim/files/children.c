#include "shim/files/children.h"

#include <poll.h>
#include <unistd.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/files/headroom.h"

/* Only children hold the pipe's writing end. */
static int ends[2] = {-1, -1};
static bool lost_count;

void ft_children_before_fork(void)
{
    char name[FT_DESCRIPTOR_PATH];

    if (ends[0] >= 0)
        ends[1] = ft_sys_open(ft_path_of_descriptor(name, ends[0]), O_WRONLY | O_NONBLOCK, 0);
    else if (pipe2(ends, O_CLOEXEC) == 0)
        ft_headroom_lift(&ends[0]);
    lost_count |= ends[1] < 0;
}

void ft_children_after_fork(void)
{
    ft_io_close(&ends[1]);
}

bool ft_children_remain(void)
{
    struct pollfd pipe_end = {.fd = ends[0]};

    return lost_count ||
           (ends[0] >= 0 && !(poll(&pipe_end, 1, 0) > 0 && (pipe_end.revents & POLLHUP)));
}
