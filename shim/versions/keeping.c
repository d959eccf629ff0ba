#include "shim/versions/keeping.h"

#include <sys/resource.h>

#include "common/kernel.h"
#include "common/place.h"
#include "common/sys.h"
#include "shim/signal/dispositions.h"
#include "shim/signal/naming.h"
#include "shim/versions/events.h"
#include "shim/versions/reading.h"

enum { TIME_SHARE = 10, SLOW_BYTES_IN_SECOND = 200 << 20 };
#define ADVANCE (5 * FT_SECOND)

/* A handler cannot match globs, so what it replaces is kept anyway. */
bool ft_keeping_wants(const char *path)
{
    return !ft_rank.host_files->exclude[0] || ft_dispositions_in_handler() ||
           !ft_place_is_excluded(ft_rank.host_files->exclude, path);
}

/* Opens the next keep after *KEEP that has room for BYTES. Those on DEVICE come first, since they
 * can link and clone, and with ONLY_THERE no others come. */
static int next_keep(struct ft_keep **keep, uint64_t device, bool only_there, uint64_t bytes)
{
    struct ft_host_files *host = ft_rank.host_files;
    int count = host->keep_count;
    int step = *keep ? (int)(*keep - host->keeps) + 1 + ((*keep)->device == device ? 0 : count) : 0;

    for (; step < (only_there ? count : 2 * count); step++) {
        int folder;

        *keep = &host->keeps[step % count];
        if (((*keep)->device == device) != (step < count) || (*keep)->allowance < (int64_t)bytes)
            continue;
        folder = ft_kept_open_folder(*keep);
        if (folder >= 0 && ft_kept_reserve(*keep, folder, bytes)) {
            (*keep)->is_used = true;
            return folder;
        }
        if (folder >= 0)
            ft_sys_close(folder);
    }
    return -1;
}

/* The guardian sees to the budget at once when much has been kept. */
static void tell_guardian(uint64_t bytes)
{
    if (bytes >= FT_MEBIBYTE)
        ft_futex_ring(&ft_rank.host_files->bell);
}

bool ft_keeping_link(uint64_t id, enum ft_kept_form form, int directory, const char *name,
                     const struct stat *status)
{
    char kept[FT_KEPT_NAME_SIZE];
    struct ft_keep *keep = NULL;
    bool is_linked = false;

    ft_kept_name(kept, id, form);
    for (int folder; !is_linked &&
                     (folder = next_keep(&keep, status->st_dev, true, ft_kept_space(status))) >= 0;
         ft_sys_close(folder))
        is_linked = syscall(SYS_linkat, directory, name, folder, kept, 0) == 0;
    tell_guardian(ft_kept_space(status));
    return is_linked;
}

static bool fits_size_limit(uint64_t length)
{
    struct rlimit size = {0};

    syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &size);
    return length <= size.rlim_cur;
}

void ft_keeping_copy(uint64_t id, int fd, const struct stat *status)
{
    char name[FT_KEPT_NAME_SIZE];
    struct ft_keep *keep = NULL;
    bool is_copied = !fits_size_limit(status->st_size);

    ft_kept_name(name, id, FT_KEPT_BEFORE);
    for (int folder; !is_copied &&
                     (folder = next_keep(&keep, status->st_dev, false, ft_kept_space(status))) >= 0;
         ft_sys_close(folder))
        is_copied = ft_kept_store(folder, name, fd, status);
    tell_guardian(ft_kept_space(status));
}

static _Atomic int64_t spent;

bool ft_keeping_is_cheap(uint64_t bytes)
{
    int64_t expected = (int64_t)(bytes / SLOW_BYTES_IN_SECOND) * FT_SECOND;

    return spent + expected <= ADVANCE + ft_events_now() / TIME_SHARE;
}

void ft_keeping_count_time(int64_t start)
{
    spent += ft_now() - start;
}

void ft_keeping_copy_if_cheap(uint64_t id, int fd, const struct stat *status)
{
    int64_t start = ft_now();

    if (!ft_keeping_is_cheap(ft_kept_space(status)))
        return;
    ft_keeping_copy(id, fd, status);
    ft_keeping_count_time(start);
}

void ft_keeping_drop(uint64_t id, enum ft_kept_form form)
{
    struct ft_host_files *host = ft_rank.host_files;
    char name[FT_KEPT_NAME_SIZE];

    for (struct ft_keep *keep = host->keeps; keep < host->keeps + host->keep_count; keep++) {
        int folder = keep->is_used ? ft_kept_open_folder(keep) : -1;

        if (folder < 0)
            continue;
        syscall(SYS_unlinkat, folder, ft_kept_name(name, id, form), 0);
        ft_sys_close(folder);
    }
}

/* A shortage of space may have moved the file to another keep. */
static int open_undo(struct ft_undo_file *undo, const char *name, int *folder)
{
    struct ft_host_files *host = ft_rank.host_files;

    for (int i = -1; i < host->keep_count; i++) {
        struct ft_keep *keep = i < 0 ? undo->keep : &host->keeps[i];
        int fd;

        if (!keep->is_used || (*folder = ft_kept_open_folder(keep)) < 0)
            continue;
        fd = (int)syscall(SYS_openat, *folder, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
        undo->keep = keep;
        if (fd >= 0)
            return fd;
        ft_sys_close(*folder);
    }
    return *folder = -1;
}

/* The program's own descriptor may not be one for reading, and its position must stay. */
static int add_range(int fd, struct ft_range range, int to, uint64_t *end)
{
    int readable = ft_reading_is_locked(fd) ? -1 : ft_naming_reopen(fd);
    int result = ft_kept_add_range(readable < 0 ? fd : readable, readable >= 0, range, to, end);

    if (readable >= 0)
        ft_sys_close(readable);
    return result;
}

/* An undo file that lacks a range would give wrong bytes, so it is deleted. One that was moved
 * while the range was added may lack it too. */
void ft_keeping_add_range(uint64_t id, struct ft_undo_file *undo, int fd, const struct stat *status,
                          struct ft_range range)
{
    uint64_t length = range.end - range.start;
    char name[FT_KEPT_NAME_SIZE];
    bool has_room = true;
    int folder;
    int to;

    if (undo->is_lost)
        return;
    ft_kept_name(name, id, FT_KEPT_UNDO);
    if (undo->keep) {
        to = open_undo(undo, name, &folder);
        has_room = ft_kept_reserve(undo->keep, folder, length);
    } else {
        folder = next_keep(&undo->keep, status->st_dev, false, length);
        to = (int)syscall(SYS_openat, folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    undo->is_lost = to < 0 || !has_room || !fits_size_limit(undo->end + length + 2 * FT_BLOCK) ||
                    add_range(fd, range, to, &undo->end) < 0;
    if (to >= 0)
        undo->is_lost |= ft_sys_close(to) < 0;
    if (undo->is_lost)
        syscall(SYS_unlinkat, folder, name, 0);
    if (folder >= 0)
        ft_sys_close(folder);
    tell_guardian(length);
}
