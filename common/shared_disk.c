#include "common/shared_disk.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>

#include "common/base.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"

/* Older headers lack these. */
enum { XFS = 0x58465342, OVERLAY = 0x794c7630, LUSTRE = 0x0bd00bd0, GPFS = 0x47504653 };

static uint32_t type_of(int fd)
{
    struct statfs disk;

    return ft_sys_fstatfs(fd, &disk) == 0 ? (uint32_t)disk.f_type : 0;
}

static bool is_local(uint32_t type)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS,    TMPFS_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, OVERLAY};

    for (size_t i = 0; i < FT_COUNT(local); i++)
        if (type == local[i])
            return true;
    return false;
}

static bool is_coherent(int fd)
{
    uint32_t type = type_of(fd);

    return is_local(type) || type == LUSTRE || type == GPFS;
}

bool ft_shared_disk_is_local(int fd)
{
    return is_local(type_of(fd));
}

void ft_shared_disk_read_through(int fd)
{
    if (type_of(fd) == NFS_SUPER_MAGIC)
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_DIRECT);
}

void ft_shared_disk_forget(int fd)
{
    if (!is_coherent(fd))
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

void ft_shared_disk_revalidate(int fd)
{
    char name[FT_DESCRIPTOR_PATH];
    int again;

    if (is_coherent(fd))
        return;
    again = ft_sys_open(ft_path_of_descriptor(name, fd), O_RDONLY, 0);
    ft_io_close(&again);
    ft_shared_disk_forget(fd);
}

void ft_shared_disk_revalidate_folder(const char *path)
{
    int fd = ft_sys_open(path, O_RDONLY | O_DIRECTORY, 0);

    ft_io_close(&fd);
}
