#include "store/window.h"

#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/base.h"
#include "common/sys.h"
#include "store/blockset.h"

/* Mapped pages show in a process's resident size, which some batch systems limit. */
#define MOST_MAPPED (64 * FT_MEBIBYTE)
#define SHORTEST (4 * FT_BLOCK)

static _Atomic uint64_t mapped;

/* A small one counts for more, so that there are few. */
static uint64_t charge(uint64_t length)
{
    return length ? ft_max(length, FT_MEBIBYTE) : 0;
}

/* On a disk, touching a mapped page can raise SIGBUS. */
static bool is_harmless(int fd)
{
    struct statfs disk;
    struct rlimit space;

    return ft_sys_fstatfs(fd, &disk) == 0 && disk.f_type == TMPFS_MAGIC &&
           getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur == RLIM_INFINITY;
}

void ft_window_widen(struct ft_window *window, int fd, uint64_t length)
{
    uint64_t room = MOST_MAPPED - ft_min(MOST_MAPPED, mapped - charge(window->length));
    void *bytes;

    length = ft_min(length, room);
    if (length < window->length + ft_max(window->length / 8, SHORTEST) || charge(length) > room ||
        !is_harmless(fd))
        return;
    ft_window_close(window);
    bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return;
    *window = (struct ft_window){bytes, length};
    mapped += charge(length);
}

void ft_window_close(struct ft_window *window)
{
    if (window->length)
        munmap(window->bytes, window->length);
    mapped -= charge(window->length);
    *window = (struct ft_window){0};
}
