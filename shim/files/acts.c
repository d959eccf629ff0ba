#include "shim/files/acts.h"

#include <errno.h>
#include <string.h>

#include "common/kernel.h"
#include "common/sys.h"
#include "shim/core/threads.h"
#include "shim/python/exception.h"
#include "shim/versions/keeping.h"
#include "shim/versions/writes.h"

/* Mostly the record's path still leads to the file, and that is quicker seen than asked. */
static bool locate(const struct ft_file *file, struct ft_event_path *path, struct stat *status)
{
    if (ft_sys_lstat(file->record.path, status) == 0 && status->st_dev == file->device &&
        status->st_ino == file->record.inode)
        return ft_events_locate_known(path, file->record.path);
    return ft_sys_fstat(file->fd, status) == 0 && ft_events_locate_open(path, file->fd);
}

void ft_acts_note_change(struct ft_file *file, bool empties)
{
    struct ft_event_path path;
    struct stat status;

    if (file->act.id || (file->last_act && !empties) || !ft_rank.host_files ||
        ft_writes_follows(file->fd) || !locate(file, &path, &status))
        return;
    ft_stretch_begin(&file->act, &path, status.st_size ? &status : NULL,
                     FT_EVENT_JOURNALLED | (empties ? FT_EVENT_FRESH : 0));
    file->completions = ft_rank.host_files->completions;
}

static _Thread_local struct ft_stretch creation FT_STATIC_TLS;

void ft_acts_before_opening(const char *name)
{
    FT_EVENT_PATH(path);
    struct stat status;
    int saved = errno;

    if (ft_events_are_wanted() &&
        ft_kernel_stat(AT_FDCWD, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT &&
        ft_events_locate(path, AT_FDCWD, name))
        ft_stretch_begin(&creation, path, NULL, FT_EVENT_JOURNALLED);
    errno = saved;
}

void ft_acts_after_opening(void)
{
    ft_stretch_cancel(&creation);
}

void ft_acts_note_opening(struct ft_file *file, const struct stat *status)
{
    if (creation.id) {
        file->act = creation;
        file->completions = ft_rank.host_files->completions;
        creation.id = 0;
    } else if (!status->st_size && file->library) {
        ft_acts_note_change(file, false);
    }
}

static bool keep(uint64_t id, enum ft_kept_form form, const char *path)
{
    struct stat status;

    return id && path && ft_sys_lstat(path, &status) == 0 &&
           ft_keeping_link(id, form, AT_FDCWD, path, &status);
}

void ft_acts_note_previous(struct ft_file *file, const char *path)
{
    keep(file->act.id, FT_KEPT_BEFORE, path);
}

void ft_acts_note_emptying(struct ft_file *file)
{
    if (file->act.id)
        ft_stretch_overwrite(&file->act);
}

/* Only the set that a file belongs to can be less whole than the file is. */
bool ft_acts_need_commit_before(const struct ft_file *file)
{
    if (!ft_rank.host_files || (file->act.id && (file->act.flags & FT_EVENT_FRESH)))
        return false;
    return file->act.id || ft_rank.host_files->spans_hosts ||
           ft_rank.host_files->completions != file->completions;
}

static uint64_t log_flush(const struct ft_file *file, uint16_t flags, const struct stat *status)
{
    struct ft_file_event event = {.kind = FT_LOGGED_FLUSH,
                                  .flags = FT_EVENT_JOURNALLED | FT_EVENT_EXISTED | flags,
                                  .bytes = status->st_size,
                                  .modified = ft_nanoseconds(status->st_mtim)};
    struct ft_event_path path = {.tree_offset = (uint16_t)file->record.tree_offset};

    memcpy(path.text, file->record.path, strlen(file->record.path) + 1);
    path.flags = file->record.flags & FT_RECORD_IN_PLACE ? 0 : FT_EVENT_ON_FAST_PATH;
    return ft_events_begin(event, &path, NULL);
}

/* To ask NFS about a file is to make it send all that it has cached, which a flush does not. */
static bool examine(const struct ft_file *file, bool closes, struct stat *status)
{
    *status = (struct stat){.st_size = (off_t)file->journal.size};
    if ((closes || file->mpi_handle) && ft_sys_fstat(file->fd, status) < 0)
        return false;
    if (!closes) /* in place of its time, which tells nothing while it is open */
        status->st_mtim = ft_timespec((int64_t)file->commit_number);
    return true;
}

/* The act is open while the commit is stored, since a kill then may leave either commit. */
bool ft_acts_keep_commit_before(struct ft_file *file, const char *path)
{
    struct stat status;

    if (!file->act.id && file->last_act && examine(file, false, &status))
        file->act = (struct ft_stretch){.id = log_flush(file, FT_EVENT_UNDER_WAY, &status),
                                        .exception = file->exception};
    if (keep(file->act.id, FT_KEPT_SEGMENT, path))
        return true;
    ft_acts_note_emptying(file);
    return false;
}

void ft_acts_forget_commit_before(struct ft_file *file)
{
    if (file->act.id)
        ft_keeping_drop(file->act.id, FT_KEPT_SEGMENT);
}

static bool is_closed_by_failure(const struct ft_file *file)
{
    return ft_rank.is_exiting || ft_exception_unwinds(file->exception);
}

void ft_acts_note_commit(struct ft_file *file, bool closes)
{
    uint16_t flags = closes ? 0 : FT_EVENT_STAYS_OPEN;
    struct stat status;

    if ((!file->act.id && !file->last_act) || !examine(file, closes, &status))
        return;
    if (closes && is_closed_by_failure(file))
        flags |= FT_EVENT_CUT_SHORT;
    if (file->act.id) {
        file->last_act = file->act.id;
        ft_stretch_end(&file->act, &status, flags, 0);
    } else {
        ft_rank.host_files->completions++;
        file->last_act = log_flush(file, flags, &status);
    }
    file->completions = ft_rank.host_files->completions;
}

void ft_acts_note_no_change(struct ft_file *file, bool closes)
{
    struct stat status;

    if (file->act.id)
        ft_acts_note_commit(file, closes);
    else if (closes && file->last_act && !is_closed_by_failure(file) &&
             examine(file, closes, &status))
        ft_events_add((struct ft_file_event){.kind = FT_LOGGED_CLOSE,
                                             .id = file->last_act,
                                             .bytes = status.st_size,
                                             .modified = ft_nanoseconds(status.st_mtim)},
                      "");
}
