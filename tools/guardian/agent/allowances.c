#include "tools/guardian/agent/allowances.h"

#include <dirent.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/kept.h"
#include "tools/guardian/core/guardian.h"
#include "tools/support/room.h"

enum { SHARE = 4, NEGLIGIBLE = 250 };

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

static enum ft_pressure update(struct ft_disks *shared, struct ft_keep *keep)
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
    budget = ft_room_bears_as_much_again(fd, ft_format("%s/.room", keep->path), taken,
                                         &tried[keep - files->keeps])
                 ? (int64_t)((ft_room_at(fd) + taken + journals) / SHARE)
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
    for (int i = 0; i < shared->files.keep_count; i++)
        update(shared, &shared->files.keeps[i]);
}

/* A file server is not asked by every host of a job ten times a second. */
enum ft_pressure ft_allowances_update(struct ft_disks *shared)
{
    static enum ft_pressure pressures[FT_MOST_KEEPS];
    static int64_t due[FT_MOST_KEEPS];
    static uint32_t bell;
    bool was_rung = bell != shared->files.bell;
    enum ft_pressure pressure = FT_KEEPS_NOTHING;

    bell = shared->files.bell;
    for (int i = 0; i < shared->files.keep_count; i++) {
        int64_t start = ft_now();

        if (shared->files.keeps[i].is_used && (was_rung || start >= due[i])) {
            pressures[i] = update(shared, &shared->files.keeps[i]);
            due[i] = start + (int64_t)ft_max(100 * (ft_now() - start),
                                             pressures[i] == FT_KEEPS_MUCH ? 0 : FT_SECOND);
        }
        pressure = ft_max(pressure, pressures[i]);
    }
    return pressure;
}
