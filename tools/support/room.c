#include "tools/support/room.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/quota.h>
#include <sys/vfs.h>

#include "common/base.h"
#include "common/cgroup.h"
#include "common/io.h"
#include "common/shared_disk.h"
#include "common/sys.h"

enum { QUOTACTL_FD = 443 };

static uint64_t quota_room(int fd, int type, unsigned id)
{
    struct dqblk quota;
    uint64_t limit;

    if (syscall(QUOTACTL_FD, fd, QCMD((unsigned)Q_GETQUOTA, type), id, &quota) < 0)
        return INT64_MAX;
    limit = 1024 * (quota.dqb_bsoftlimit ? quota.dqb_bsoftlimit : quota.dqb_bhardlimit);
    return limit ? limit - ft_min(limit, quota.dqb_curspace) : INT64_MAX;
}

uint64_t ft_room_at(int fd)
{
    struct statfs disk;
    uint64_t room;

    if (ft_sys_fstatfs(fd, &disk) < 0)
        return 0;
    room = disk.f_blocks ? disk.f_bavail * disk.f_bsize : INT64_MAX / 2;
    if (disk.f_files)
        room = ft_min(room, ft_min(disk.f_ffree, INT32_MAX) * 16 * FT_MEBIBYTE);
    if (disk.f_type == TMPFS_MAGIC)
        room = ft_min(room, ft_cgroup_memory_room());
    return ft_min(room,
                  ft_min(quota_room(fd, USRQUOTA, geteuid()), quota_room(fd, GRPQUOTA, getegid())));
}

bool ft_room_bears_as_much_again(int fd, const char *probe, uint64_t taken, uint64_t *tried)
{
    int trial;

    if (*tried == UINT64_MAX || taken < ft_max(2 * *tried, FT_MEBIBYTE) ||
        ft_shared_disk_is_local(fd))
        return *tried != UINT64_MAX;
    trial = ft_sys_open(probe, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
    *tried = taken;
    if ((trial < 0 || fallocate(trial, 0, 0, (off_t)(2 * taken)) < 0) &&
        (errno == EDQUOT || errno == ENOSPC))
        *tried = UINT64_MAX;
    ft_io_close(&trial);
    ft_sys_unlink(probe);
    return *tried != UINT64_MAX;
}
