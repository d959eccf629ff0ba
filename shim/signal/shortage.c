#include "shim/signal/shortage.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/vfs.h>

#include "common/deadlines.h"
#include "common/sys.h"
#include "shim/signal/failure.h"
#include "store/kept.h"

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

/* Kept versions go first, since the journals are worth more. */
static bool move_versions_away(int fd)
{
    struct stat status;

    return ft_sys_fstat(fd, &status) == 0 && ft_kept_give_way(&ft_rank.disks->files, status.st_dev);
}

/* The first keep is in the work directory. */
static bool has_mirrors_on(const struct stat *status)
{
    const struct ft_host_files *files = &ft_rank.disks->files;

    return files->mirror.bytes && files->keeps[0].device == status->st_dev;
}

static bool give_up_mirrors(int fd)
{
    struct ft_host_files *files = &ft_rank.disks->files;
    struct ft_stopwatch watch = {0};
    struct stat status;

    if (ft_sys_fstat(fd, &status) < 0 || !has_mirrors_on(&status))
        return false;
    files->mirror.must_go = true;
    ft_futex_ring(&files->mirror.bell);
    while (files->mirror.bytes && ft_stopwatch_read(&watch) < FT_WAIT_ROOM)
        ft_sleep(FT_MILLISECOND);
    return !files->mirror.bytes;
}

bool ft_shortage_may_be_ours(int fd)
{
    const struct ft_host_files *files = &ft_rank.disks->files;
    struct stat status;

    if (ft_sys_fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    for (int i = 0; i < files->keep_count; i++)
        if (files->keeps[i].is_used && files->keeps[i].device == status.st_dev)
            return true;
    return has_mirrors_on(&status) || ft_shortage_disk(fd);
}

static bool give_up_journals(int fd)
{
    struct ft_disk *disk = ft_shortage_disk(fd);
    int64_t before = disk ? disk->entries : 0;
    struct ft_stopwatch watch = {0};

    if (before <= 0)
        return false;
    disk->shortages++;
    ft_rank.slot->wants_room = true;
    ft_failure_ring_guardian();
    ft_slot_ring(ft_rank.slot);
    while (disk->entries > 0 && ft_stopwatch_read(&watch) < FT_WAIT_ROOM)
        ft_sleep(FT_MILLISECOND / 5);
    return watch.elapsed < FT_WAIT_ROOM || disk->entries < before;
}

bool ft_shortage_relieve(int fd)
{
    int saved = errno;
    bool has_freed = give_up_mirrors(fd) || move_versions_away(fd) || give_up_journals(fd);

    errno = saved;
    return has_freed;
}
