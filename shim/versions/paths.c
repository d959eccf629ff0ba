#include "shim/versions/paths.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

enum { POOLED = 32 };

static struct ft_event_path pool[POOLED];
static _Atomic bool is_lent[POOLED];

struct ft_event_path *ft_paths_borrow(void)
{
    int saved = errno;
    void *mapped;

    for (size_t i = 0; i < POOLED; i++)
        if (!atomic_exchange(&is_lent[i], true))
            return &pool[i];
    mapped = mmap(NULL, sizeof *pool, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved;
    return mapped == MAP_FAILED ? NULL : mapped;
}

void ft_paths_give_back(struct ft_event_path **path)
{
    size_t place = ((uintptr_t)*path - (uintptr_t)pool) / sizeof *pool;

    if (place < POOLED)
        is_lent[place] = false;
    else if (*path)
        munmap(*path, sizeof *pool);
}
