#include "shim/files/previous.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "common/io.h"
#include "common/kernel.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/core/rank.h"
#include "shim/files/descriptors.h"
#include "shim/files/states.h"
#include "store/strand.h"
#include "store/view.h"

#define XFS_MAGIC 0x58465342

bool ft_previous_fits(struct ft_state *state, uint64_t bytes)
{
    struct rlimit size = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_FSIZE, &size);
    return bytes <= ft_min(ft_rank.job->settings.journal_limit, size.rlim_cur) &&
           ft_state_has_room(state, bytes);
}

/* The program's descriptor may be one for O_DIRECT. */
bool ft_previous_copy_part(int fd, const char *path, struct ft_range range, bool durable)
{
    char name[FT_DESCRIPTOR_PATH];
    int from = ft_sys_open(ft_path_of_descriptor(name, fd), O_RDONLY, 0);
    int to = ft_sys_open(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
    off_t at = (off_t)range.start;
    bool done = from >= 0 && ft_sys_lseek(to, at, SEEK_SET) == at;

    while (done && (uint64_t)at < range.end)
        done = sendfile(to, from, &at, ft_min(range.end - at, 64 * FT_MEBIBYTE)) > 0;
    done = done && (!durable || ft_sys_fsync(to) == 0);
    ft_io_close(&from);
    return to >= 0 && ft_sys_close(to) == 0 && done;
}

bool ft_previous_adopt(struct ft_file *file, const char *path)
{
    char previous[PATH_MAX];
    struct ft_error ignored;
    struct stat status;

    if (ft_sys_fstat(file->fd, &status) < 0 ||
        utimensat(AT_FDCWD, path, (struct timespec[]){status.st_atim, status.st_mtim}, 0) < 0 ||
        ft_record_previous(previous, file->stem, &ignored) < 0 || ft_sys_rename(path, previous) < 0)
        return false;
    file->previous_bytes = status.st_size;
    ft_file_settle(file);
    return !(file->record.flags & FT_RECORD_SPANS) || ft_io_sync_parent(previous, &ignored) == 0;
}

void ft_previous_copy(struct ft_file *file)
{
    const struct ft_journal *journal = &file->journal;
    struct ft_error ignored;
    char path[PATH_MAX];

    if (!journal->current || journal->current->header.fault || journal->written ||
        (file->record.flags & FT_RECORD_RAW) || ft_record_marked(file->stem) ||
        ft_path_format(path, &ignored, "%s." FT_STRAND_OLD, file->stem) < 0)
        return;
    ft_sys_unlink(path);
    if (ft_previous_fits(file->state, journal->size) &&
        ft_previous_copy_part(file->fd, path, (struct ft_range){0, journal->size}, false) &&
        ft_previous_adopt(file, path)) {
        ft_file_fault(file, FT_FAULT_RECREATED);
    } else {
        ft_sys_unlink(path);
        ft_file_drop_previous(file, true);
    }
}

/* Only these know of every opening of a file, and have no layout of its own for it. */
static bool is_on_local_disk(int fd)
{
    struct statfs disk;

    return ft_sys_fstatfs(fd, &disk) == 0 &&
           (disk.f_type == TMPFS_MAGIC || disk.f_type == EXT4_SUPER_MAGIC ||
            disk.f_type == XFS_MAGIC);
}

/* An access list is an attribute too. SELinux labels every file by its folder. */
static bool has_attributes(int fd)
{
    char names[64] = "";
    ssize_t length = flistxattr(fd, names, sizeof names - 1);

    return length < 0 ? errno != ENOTSUP
                      : length > 0 && (length != sizeof "security.selinux" ||
                                       strcmp(names, "security.selinux") != 0);
}

/* The kernel grants a write lease only to a file's sole opener. The signal for its breach goes to
 * the sentinel, which never takes it. */
static bool is_sole_opener(int fd)
{
    struct f_owner_ex sentinel = {F_OWNER_TID, (pid_t)ft_rank.slot->sentinel};

    return sentinel.pid && fcntl(fd, F_SETOWN_EX, &sentinel) == 0 &&
           fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0 &&
           fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
}

/* As far as its record, if it has one, can tell. */
static bool was_closed_whole(const struct stat *status)
{
    struct ft_segment_header header;
    struct ft_error ignored;
    char stem[PATH_MAX];

    return !ft_states_find(stem, status) ||
           (ft_segment_find(stem, FT_VIEW_LATEST, &header, &ignored) >= 0 && !header.fault &&
            (header.commit.flags & FT_COMMIT_CLOSED));
}

/* Returns the descriptor of an empty file that is like OLD, and lies at its own PREVIOUS. */
static int create_twin(const struct ft_state *state, const struct stat *old, int flags,
                       char *previous)
{
    struct ft_error ignored;
    char path[PATH_MAX];
    char stem[PATH_MAX];
    struct stat status;
    int fd =
        ft_path_format(path, &ignored, "%s/%d." FT_STRAND_OLD, state->path, ft_rank.number) < 0
            ? -1
            : (int)syscall(SYS_openat, AT_FDCWD, path, (flags & ~O_TRUNC) | O_CREAT | O_EXCL, 0600);

    if (fd < 0)
        return -1;
    if (fchmod(fd, old->st_mode & 07777) < 0 || ft_sys_fstat(fd, &status) < 0 ||
        status.st_dev != old->st_dev || status.st_uid != old->st_uid ||
        status.st_gid != old->st_gid || has_attributes(fd) ||
        ft_record_stem(stem, state->path, &status, &ignored) < 0 ||
        ft_record_previous(previous, stem, &ignored) < 0 || ft_sys_rename(path, previous) < 0) {
        ft_sys_unlink(path);
        ft_io_close(&fd);
    }
    return fd;
}

/* The new file's record comes first, so that the old one is never out of sight. */
int ft_previous_exchange(int fd, int flags, struct ft_opener opener, const char *name)
{
    char previous[PATH_MAX];
    struct ft_error ignored;
    struct ft_file *file;
    char path[PATH_MAX];
    char stem[PATH_MAX];
    struct stat old;
    int twin;

    if (opener.fault || ft_sys_fstat(fd, &old) < 0 || !S_ISREG(old.st_mode) || !old.st_size ||
        old.st_nlink != 1 || !is_on_local_disk(fd) || has_attributes(fd) ||
        !ft_track_has_header(fd, opener.flags & FT_RECORD_CLASSIC) ||
        !ft_path_behind_descriptor(path, fd) || ft_states_place(path).excluded ||
        !was_closed_whole(&old) || !is_sole_opener(fd))
        return -1;
    opener.state = ft_states_home(ft_states_place(path), &old, &ignored);
    twin = opener.state && ft_previous_fits(opener.state, old.st_size)
               ? create_twin(opener.state, &old, flags, previous)
               : -1;
    if (twin < 0)
        return -1;
    opener.path = path;
    opener.fault = FT_FAULT_RECREATED;
    file = ft_descriptors_attach(twin, opener, name);
    if (!file || !file->journal.current ||
        syscall(__NR_renameat2, AT_FDCWD, previous, AT_FDCWD, path, FT_RENAME_EXCHANGE) < 0) {
        ft_descriptors_close(twin, NULL);
        ft_sys_unlink(previous);
        return -1;
    }
    if (ft_states_find(stem, &old))
        ft_states_remove(stem);
    file->previous_bytes = old.st_size;
    ft_file_settle(file);
    ft_io_close(&fd);
    return twin;
}
