#include "tools/guardian/agent/allowances.h"

#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <sys/quota.h>
#include <sys/vfs.h>

#include "common/cgroup.h"
#include "common/io.h"
#include "common/path.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "store/kept.h"
#include "tools/guardian/core/guardian.h"

enum { SHARE = 4, NEGLIGIBLE = 250, QUOTACTL_FD = 443 };

static uint64_t quota_room(int fd, int type, unsigned id)
{
    struct dqblk quota;
    uint64_t limit;

    if (syscall(QUOTACTL_FD, fd, QCMD((unsigned)Q_GETQUOTA, type), id, &quota) < 0)
        return INT64_MAX;
    limit = 1024 * (quota.dqb_bsoftlimit ? quota.dqb_bsoftlimit : quota.dqb_bhardlimit);
    return limit ? limit - ft_min(limit, quota.dqb_curspace) : INT64_MAX;
}

/* A file server shows a quota only to one who tries. That is done each time that what is kept there
 * has doubled, and never again once it has failed. */
static bool bears_as_much_again(struct ft_keep *keep, int fd, uint64_t taken, uint64_t *tried)
{
    const char *path = ft_format("%s/.room", keep->path);
    int probe;

    if (*tried == UINT64_MAX || taken < ft_max(2 * *tried, FT_MEBIBYTE) ||
        ft_shared_disk_is_local(fd))
        return *tried != UINT64_MAX;
    probe = ft_sys_open(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
    *tried = taken;
    if ((probe < 0 || fallocate(probe, 0, 0, (off_t)(2 * taken)) < 0) &&
        (errno == EDQUOT || errno == ENOSPC))
        *tried = UINT64_MAX;
    ft_io_close(&probe);
    ft_sys_unlink(path);
    return *tried != UINT64_MAX;
}

static uint64_t taken_by(const struct ft_keep *keep)
{
    DIR *listing = keep->is_used ? opendir(keep->path) : NULL;
    uint64_t taken = 0;
    struct stat status;

    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strlen(entry->d_name) > 16 &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            taken += ft_max(status.st_blocks * 512, FT_BLOCK);
    if (listing)
        closedir(listing);
    return taken;
}

static uint64_t journals_on(const struct ft_disks *shared, uint64_t device)
{
    for (const struct ft_disk *disk = shared->all; disk < shared->all + FT_COUNT(shared->all);
         disk++)
        if (disk->key == device + 1)
            return disk->entries + disk->records;
    return 0;
}

static uint64_t room_at(int fd, uint64_t *memory)
{
    struct statfs disk;
    uint64_t room;

    if (ft_sys_fstatfs(fd, &disk) < 0)
        return 0;
    room = disk.f_blocks ? disk.f_bavail * disk.f_bsize : INT64_MAX / 2;
    if (disk.f_files)
        room = ft_min(room, ft_min(disk.f_ffree, INT32_MAX) * 16 * FT_MEBIBYTE);
    if (disk.f_type == TMPFS_MAGIC)
        room = ft_min(room, *memory = *memory ? *memory : ft_cgroup_memory_room());
    return ft_min(room,
                  ft_min(quota_room(fd, USRQUOTA, geteuid()), quota_room(fd, GRPQUOTA, getegid())));
}

static enum ft_pressure update(struct ft_disks *shared, struct ft_keep *keep, uint64_t *memory)
{
    static uint64_t tried[FT_MOST_KEEPS];
    struct ft_host_files *files = &shared->files;
    uint64_t journals = journals_on(shared, keep->device);
    uint64_t taken = 0;

    int64_t budget;
    int fd;

    for (int i = 0; i < files->keep_count; i++)
        taken += files->keeps[i].device == keep->device ? taken_by(&files->keeps[i]) : 0;

    fd = ft_sys_open(keep == files->keeps ? ft_guardian.folder : keep->parent,
                     O_RDONLY | O_DIRECTORY, 0);
    budget = bears_as_much_again(keep, fd, taken, &tried[keep - files->keeps])
                 ? (int64_t)((room_at(fd, memory) + taken + journals) / SHARE)
                 : 0;
    ft_io_close(&fd);
    keep->allowance = budget - (int64_t)(taken + journals);
    if (taken && keep->allowance < 0)
        ft_kept_give_way(files, keep->device);
    if (!taken)
        return FT_KEEPS_NOTHING;
    return (int64_t)taken > budget / NEGLIGIBLE ? FT_KEEPS_MUCH : FT_KEEPS_LITTLE;
}

void ft_allowances_start(struct ft_disks *shared)
{
    uint64_t memory = 0;

    for (int i = 0; i < shared->files.keep_count; i++)
        update(shared, &shared->files.keeps[i], &memory);
}

/* A file server is not asked by every host of a job ten times a second. */
enum ft_pressure ft_allowances_update(struct ft_disks *shared)
{
    static enum ft_pressure pressures[FT_MOST_KEEPS];
    static int64_t due[FT_MOST_KEEPS];
    static uint32_t bell;
    bool was_rung = bell != shared->files.bell;
    enum ft_pressure pressure = FT_KEEPS_NOTHING;
    uint64_t memory = 0;

    bell = shared->files.bell;
    for (int i = 0; i < shared->files.keep_count; i++) {
        int64_t start = ft_now();

        if (shared->files.keeps[i].is_used && (was_rung || start >= due[i])) {
            pressures[i] = update(shared, &shared->files.keeps[i], &memory);
            due[i] = start + (int64_t)ft_max(100 * (ft_now() - start),
                                             pressures[i] == FT_KEEPS_MUCH ? 0 : FT_SECOND);
        }
        pressure = ft_max(pressure, pressures[i]);
    }
    return pressure;
}
