#include "shim/files/previous.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "common/io.h"
#include "common/path.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "shim/core/rank.h"
#include "shim/files/acts.h"
#include "shim/files/headroom.h"
#include "shim/files/states.h"
#include "shim/lookup/libc.h"
#include "shim/signal/naming.h"
#include "store/kept.h"
#include "store/shard.h"
#include "store/view.h"

bool ft_previous_fits(struct ft_state *state, int fd, uint64_t part)
{
    struct stat status;

    return ft_sys_fstat(fd, &status) == 0 &&
           (uint64_t)status.st_size <= ft_headroom_largest_file() &&
           ft_min(part, ft_kept_space(&status)) <= ft_rank.job->settings.journal_limit &&
           ft_state_has_room(state, ft_kept_space(&status));
}

/* The program's descriptor may be one for O_DIRECT. */
bool ft_previous_copy_part(int fd, const char *path, struct ft_range range, bool durable)
{
    int from = ft_naming_reopen(fd);
    int to = ft_sys_open(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
    bool done;

    if (durable) /* other hosts have written it too */
        ft_shared_disk_read_through(from);
    done = from >= 0 && to >= 0 && ft_kept_copy(from, range, to, range.start) == 0 &&
           (!durable || ft_sys_fsync(to) == 0);
    ft_io_close(&from);
    return to >= 0 && ft_sys_close(to) == 0 && done;
}

bool ft_previous_adopt(struct ft_file *file, const char *path)
{
    char previous[PATH_MAX];
    struct ft_error ignored;
    struct stat status;

    if (ft_sys_fstat(file->fd, &status) < 0 || FT_LIBC(truncate)(path, status.st_size) < 0 ||
        utimensat(AT_FDCWD, path, (struct timespec[]){status.st_atim, status.st_mtim}, 0) < 0 ||
        ft_record_previous(previous, file->stem, &ignored) < 0 || ft_sys_rename(path, previous) < 0)
        return false;
    file->previous_bytes = ft_kept_space(&status);
    ft_acts_note_previous(file, previous);
    ft_file_settle(file);
    return !(file->record.flags & FT_RECORD_SPANS) || ft_io_sync_parent(previous, &ignored) == 0;
}

/* Whether the file is now just as it was at its last commit. */
static bool is_whole(const struct ft_file *file)
{
    const struct ft_journal *journal = &file->journal;

    return journal->current && !journal->current->header.fault && !journal->written &&
           !ft_record_marked(file->stem);
}

static void copy_whole(struct ft_file *file)
{
    const struct ft_journal *journal = &file->journal;
    struct ft_error ignored;
    char path[PATH_MAX];

    if (!is_whole(file) || !ft_record_has_structure(&file->record) ||
        ft_path_format(path, &ignored, "%s." FT_SHARD_OLD, file->stem) < 0)
        return;
    ft_sys_unlink(path);
    if (ft_previous_fits(file->state, file->fd, journal->size) &&
        ft_previous_copy_part(file->fd, path, (struct ft_range){0, journal->size}, false) &&
        ft_previous_adopt(file, path)) {
        ft_file_fault(file, FT_FAULT_RECREATED);
    } else {
        ft_sys_unlink(path);
        ft_file_drop_previous(file, true);
    }
}

void ft_previous_copy(struct ft_file *file)
{
    ft_acts_note_change(file, true);
    copy_whole(file);
    ft_acts_note_emptying(file);
}
