#include "shim/formats/flushing.h"

#include <string.h>

#include "shim/files/change.h"
#include "shim/files/commit.h"
#include "shim/files/descriptors.h"

static bool is_wanted(const struct ft_file *file, const struct ft_flushing *flushing)
{
    if (file->library != flushing->library || !file->journal.current || file->flushed ||
        (file->record.flags & flushing->spared))
        return false;
    if (flushing->before == FT_FLUSH_REQUESTED)
        return file->requested;
    return file->checked <= flushing->before;
}

bool ft_flushing_wants_any(const struct ft_flushing *flushing)
{
    bool any = false;

    ft_files_lock();
    for (const struct ft_file *file = ft_files_first(); file && !any; file = file->next)
        any = is_wanted(file, flushing);
    ft_files_unlock();
    return any;
}

/* Returns FD's file if it is still wanted with these HAZARDS. The caller has the lock. */
static struct ft_file *consider(const struct ft_flushing *flushing, int fd, uint32_t hazards)
{
    struct ft_file *file = ft_descriptors_file(fd);

    if (!file)
        return NULL;
    ft_file_flag(file, hazards, FT_RECORD_UNFLUSHED_THREADS);
    if (hazards && flushing->healthy)
        ft_commit_forgo(file);
    return is_wanted(file, flushing) ? file : NULL;
}

bool ft_flushing_wants(const struct ft_flushing *flushing, int fd)
{
    bool wanted;

    ft_files_lock();
    wanted = consider(flushing, fd, 0) != NULL;
    ft_files_unlock();
    return wanted;
}

bool ft_flushing_take(const struct ft_flushing *flushing, int fd, uint32_t hazards)
{
    struct ft_file *file;
    bool taken = false;

    ft_files_lock();
    file = consider(flushing, fd, hazards);
    if (file) {
        file->flushed = true;
        taken = ft_commit_is_ours_alone(file, flushing->healthy) && ft_change_catch_up(file) == 0;
    }
    ft_files_unlock();
    return taken;
}

static bool another_thread_has_written(const struct ft_file *file, uint64_t writes_before)
{
    return file->last_write > writes_before && file->journal.written &&
           !pthread_equal(file->last_writer, pthread_self());
}

void ft_flushing_commit(int fd, uint64_t writes_before, enum ft_author author, uint32_t flags)
{
    struct ft_file *file;

    ft_files_lock();
    file = ft_descriptors_file(fd);
    if (file && !another_thread_has_written(file, writes_before))
        ft_commit_file(file, author, flags);
    ft_files_unlock();
}

void ft_flushing_end(const struct ft_flushing *flushing, int64_t time)
{
    ft_files_lock();
    FT_EACH_FILE (file) {
        if (file->flushed || is_wanted(file, flushing))
            file->checked = time;
        if (file->library == flushing->library)
            file->flushed = file->requested = false;
    }
    ft_files_unlock();
}

int ft_flushing_find(const struct ft_library *library, const char *name, bool only_once)
{
    int found = -1;
    int matches = 0;

    ft_files_lock();
    FT_EACH_FILE (file)
        if (file->library == library && file->opened_as && strcmp(file->opened_as, name) == 0) {
            found = file->fd;
            matches += only_once ? file->openings : 1;
        }
    ft_files_unlock();
    return matches == 1 ? found : -1;
}
