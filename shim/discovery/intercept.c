#include "shim/discovery/intercept.h"

#include <errno.h>
#include <pthread.h>

#include "common/sys.h"
#include "shim/core/rank.h"
#include "shim/files/descriptors.h"
#include "shim/formats/library.h"

ssize_t ft_intercept_change(const struct ft_change *change)
{
    struct ft_file *file;
    int cancellation;
    ssize_t result;

    if (!ft_rank.active) {
        ft_descriptors_note_child_write(change->fd);
        return ft_change_perform(change);
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    ft_files_lock();
    file = ft_descriptors_file(change->fd);
    if (file && file->library)
        ft_library_note_use(file->library);
    result = file ? ft_change_file(file, change) : ft_change_perform(change);
    ft_files_unlock();
    pthread_setcancelstate(cancellation, NULL);
    return result;
}

bool ft_intercept_has_backlog(int fd)
{
    const struct ft_file *file = ft_descriptors_file(fd);

    return file && file->backlog.first;
}

/* A forked child has no lock, and needs none. */
ssize_t ft_intercept_read(int fd, void *buffer, size_t length, off_t offset)
{
    off_t start = offset < 0 ? ft_sys_lseek(fd, 0, SEEK_CUR) : offset;
    bool locks = ft_rank.active;
    ssize_t count;

    if (locks)
        ft_files_lock();
    count = ft_sys_pread(fd, buffer, length, start);
    if (count >= 0 && ft_intercept_has_backlog(fd))
        count = (ssize_t)ft_backlog_correct(&ft_descriptors_file(fd)->backlog, start, buffer,
                                            length, count);
    if (count >= 0 && offset < 0)
        ft_sys_lseek(fd, start + count, SEEK_SET);
    if (locks)
        ft_files_unlock();
    return count;
}

void ft_intercept_failed_sync(int fd)
{
    int saved = errno;

    ft_files_lock();
    if (ft_descriptors_file(fd))
        ft_file_fault(ft_descriptors_file(fd), FT_FAULT_WRITE_FAILED);
    ft_files_unlock();
    errno = saved;
}
