#include "store/kept.h"

#include <asm/unistd.h>
#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/vfs.h>

#include "common/sys.h"

/* What is kept may take one part in this many of the space that would be free without it. */
enum { SHARE = 4 };

char *ft_kept_name(char name[FT_KEPT_NAME_SIZE], uint64_t id, enum ft_kept_form form)
{
    static const char endings[][10] = {[FT_KEPT_BEFORE] = ".before",
                                       [FT_KEPT_UNDO] = ".undo",
                                       [FT_KEPT_SEGMENT] = ".segment",
                                       [FT_KEPT_AFTER] = ".after"};

    for (int digit = 0; digit < 16; digit++)
        name[digit] = "0123456789abcdef"[id >> (60 - 4 * digit) & 15];
    memcpy(name + 16, endings[form], sizeof endings[form]);
    return name;
}

static int open_in(int folder, const char *name, int flags, mode_t mode)
{
    return (int)syscall(SYS_openat, folder, name, flags | O_NOFOLLOW | O_CLOEXEC, mode);
}

/* In a run's folder, the one above it may be missing too. */
static void make_folder(const struct ft_keep *keep)
{
    if (ft_sys_mkdir(keep->path, 0700) == 0 || errno != ENOENT)
        return;
    ft_sys_mkdir(keep->parent, 0755);
    ft_sys_mkdir(keep->path, 0700);
}

int ft_kept_open_folder(struct ft_keep *keep)
{
    int folder = open_in(AT_FDCWD, keep->path, O_RDONLY | O_DIRECTORY, 0);
    struct stat status;

    if (folder < 0 && errno == ENOENT) {
        keep->is_used = true;
        make_folder(keep);
        folder = open_in(AT_FDCWD, keep->path, O_RDONLY | O_DIRECTORY, 0);
    }
    if (folder < 0)
        return -1;
    if (ft_sys_fstat(folder, &status) == 0 && status.st_uid == syscall(SYS_geteuid) &&
        !(status.st_mode & 022))
        return folder;
    ft_sys_close(folder);
    errno = EACCES;
    return -1;
}

/* The allowance may be a second old, so the disk is asked too. */
bool ft_kept_reserve(struct ft_keep *keep, int folder, uint64_t bytes)
{
    int64_t charge = (int64_t)ft_max(bytes, FT_BLOCK);
    struct statfs disk;

    if (ft_sys_fstatfs(folder, &disk) < 0 ||
        (disk.f_blocks && disk.f_bavail * disk.f_bsize < (SHARE - 1) * (uint64_t)charge))
        return false;
    if (atomic_fetch_sub(&keep->allowance, charge) >= charge)
        return true;
    keep->allowance += charge;
    return false;
}

/* Before Linux 5.3, and between most file systems, only sendfile copies. */
static int copy_data(int from, off_t start, off_t end, int to, off_t at)
{
    while (start < end) {
        size_t length = ft_min(end - start, 64 * FT_MEBIBYTE);
        long count = syscall(__NR_copy_file_range, from, &start, to, &at, length, 0);

        if (count <= 0 && ft_sys_lseek(to, at, SEEK_SET) == at) {
            count = syscall(SYS_sendfile, to, from, &start, length);
            at += count > 0 ? count : 0;
        }
        if (count == 0)
            errno = EIO;
        if (count <= 0 && errno != EINTR)
            return -1;
    }
    return 0;
}

int ft_kept_copy(int from, struct ft_range range, int to, uint64_t at)
{
    for (off_t start = (off_t)range.start, end; (uint64_t)start < range.end; start = end) {
        off_t data = ft_sys_lseek(from, start, SEEK_DATA);

        if (data < 0 && errno == ENXIO)
            break;
        start = data < 0 ? start : data;
        end = (off_t)ft_min(ft_sys_lseek(from, start, SEEK_HOLE), range.end);
        if (copy_data(from, start, end, to, (off_t)(at + start - range.start)) < 0)
            return -1;
    }
    return 0;
}

/* The bytes come first, so a range that was cut off by a kill is not there at all. */
int ft_kept_add_range(int from, bool may_seek, struct ft_range range, int to, uint64_t *end)
{
    uint64_t at = *end + FT_BLOCK;
    struct ft_kept_range header = {range.start, range.end - range.start};
    uint64_t next = at + (header.length + FT_BLOCK - 1) / FT_BLOCK * FT_BLOCK;

    if (ft_sys_ftruncate(to, (off_t)next) < 0 ||
        (may_seek ? ft_kept_copy(from, range, to, at)
                  : copy_data(from, (off_t)range.start, (off_t)range.end, to, (off_t)at)) < 0 ||
        ft_sys_pwrite(to, &header, sizeof header, (off_t)*end) != sizeof header)
        return -1;
    *end = next;
    return 0;
}

bool ft_kept_store(int folder, const char *name, int from, const struct stat *status)
{
    char draft[FT_KEPT_NAME_SIZE + 1] = ".";
    bool is_stored;
    int to;

    memcpy(draft + 1, name, strnlen(name, FT_KEPT_NAME_SIZE - 1));
    to = open_in(folder, draft, O_WRONLY | O_CREAT | O_EXCL, (status->st_mode & 0777) | S_IRUSR);
    if (to < 0)
        return false;
    is_stored = ft_sys_ftruncate(to, status->st_size) == 0 &&
                ft_kept_copy(from, (struct ft_range){0, status->st_size}, to, 0) == 0;
    syscall(SYS_utimensat, to, NULL, (struct timespec[]){status->st_atim, status->st_mtim}, 0);
    is_stored &= ft_sys_close(to) == 0;
    if (is_stored && syscall(SYS_renameat, folder, draft, folder, name) == 0)
        return true;
    syscall(SYS_unlinkat, folder, draft, 0);
    return false;
}

static bool copy_into(struct ft_keep *keep, int from, const struct stat *status, const char *name)
{
    int folder = keep->allowance > 0 ? ft_kept_open_folder(keep) : -1;
    bool is_copied = folder >= 0 && ft_kept_reserve(keep, folder, status->st_blocks * 512) &&
                     ft_kept_store(folder, name, from, status);

    if (folder >= 0)
        ft_sys_close(folder);
    return is_copied;
}

static void move_away(struct ft_host_files *files, uint64_t device, int folder, const char *name)
{
    int from = open_in(folder, name, O_RDONLY, 0);
    struct stat status;

    for (int i = 0; name[0] != '.' && i < files->keep_count; i++)
        if (files->keeps[i].device != device && ft_sys_fstat(from, &status) == 0 &&
            copy_into(&files->keeps[i], from, &status, name))
            break;
    if (from >= 0)
        ft_sys_close(from);
    syscall(SYS_unlinkat, folder, name, 0);
}

static bool empty(struct ft_host_files *files, struct ft_keep *keep)
{
    int folder = open_in(AT_FDCWD, keep->path, O_RDONLY | O_DIRECTORY, 0);
    _Alignas(struct dirent64) char entries[1024];
    bool had_any = false;
    long length;

    while ((length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0)
        for (const char *at = entries; at < entries + length;
             at += ((const struct dirent64 *)at)->d_reclen) {
            const char *name = ((const struct dirent64 *)at)->d_name;

            if (strlen(name) > 16) { /* nothing else there has so long a name */
                move_away(files, keep->device, folder, name);
                had_any = true;
            }
        }
    if (folder >= 0)
        ft_sys_close(folder);
    return had_any;
}

bool ft_kept_give_way(struct ft_host_files *files, uint64_t device)
{
    bool had_any = false;

    for (struct ft_keep *keep = files->keeps; keep < files->keeps + files->keep_count; keep++)
        if (keep->device == device && keep->is_used) {
            keep->allowance = 0;
            had_any |= empty(files, keep);
        }
    return had_any;
}
