#include "shim/signal/shortage.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "common/deadlines.h"
#include "shim/signal/failure.h"

struct ft_disk *ft_shortage_disk(int fd)
{
    struct statfs system;
    struct stat status;
    uint64_t key;

    if (syscall(SYS_fstat, fd, &status) < 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) || fstatfs(fd, &system) < 0)
        return NULL;
    key = status.st_dev + 1;
    for (size_t i = 0; i < FT_COUNT(ft_rank.disks->all); i++) {
        struct ft_disk *disk = &ft_rank.disks->all[i];
        uint64_t found = 0;

        /* Only state directories get an account. */
        if (S_ISDIR(status.st_mode))
            atomic_compare_exchange_strong(&disk->key, &found, key);
        if (disk->key == key) {
            disk->is_memory = system.f_type == TMPFS_MAGIC;
            return disk;
        }
    }
    return NULL;
}

bool ft_shortage_relieve(int fd)
{
    int saved = errno;
    struct ft_disk *disk = ft_shortage_disk(fd);
    int64_t before = disk ? disk->entries : 0;
    struct ft_stopwatch watch = {0};

    if (before > 0) {
        disk->shortages++;
        ft_rank.slot->wants_room = true;
        ft_failure_ring_guardian();
        ft_slot_ring(ft_rank.slot);
        while (disk->entries > 0 && ft_stopwatch_read(&watch) < FT_WAIT_ROOM)
            ft_sleep(FT_MILLISECOND / 5);
    }
    errno = saved;
    return before > 0 && (watch.elapsed < FT_WAIT_ROOM || disk->entries < before);
}
