/* The libc calls with which HDF5 reads, writes and syncs a file. */
#include <errno.h>

#include "common/sys.h"
#include "shim/files/descriptors.h"
#include "shim/hdf5/library.h"
#include "shim/lookup/libc.h"
#include "shim/rescue/discovery.h"
#include "shim/signal/shortage.h"
#include "shim/signal/words.h"

/* A full disk first cuts a write short, and only then refuses one. Journals may also have been
 * given up since it did. */
static bool got_room(int fd, ssize_t result)
{
    int saved = errno;
    bool is_ours = (result >= 0 || errno == ENOSPC || errno == EDQUOT) && ft_shortage_disk(fd);

    if (is_ours)
        ft_shortage_relieve(fd);
    errno = saved;
    return is_ours;
}

static ssize_t change_other(const struct ft_change *change)
{
    ssize_t result = ft_change_perform(change);
    ssize_t done = result < 0 ? 0 : result;

    if (result != (ssize_t)change->length && result < INT_MAX / 2 && got_room(change->fd, result)) {
        result = ft_change_perform(
            &(struct ft_change){change->fd, (const char *)change->bytes + done,
                                change->length - done, change->offset + done, change->at_position});
        result = result >= 0 ? done + result : done ? done : -1;
    }
    if (result > 0 && (size_t)result == change->length)
        ft_discovery_after_write(change);
    return result;
}

static ssize_t intercept(const struct ft_change *change)
{
    struct ft_file *file = change->offset < 0 ? NULL : ft_descriptors_file(change->fd);
    int cancellation;
    ssize_t result;

    if (!ft_rank.active) {
        if (file)
            ft_descriptors_note_child_write(change->fd);
        return ft_change_perform(change);
    }
    if (!file)
        return change_other(change);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    ft_files_lock();
    file = ft_descriptors_file(change->fd);
    if (file && file->library)
        ft_hdf5_note_use(file->library);
    result = file ? ft_change_file(file, change) : ft_change_perform(change);
    ft_files_unlock();
    pthread_setcancelstate(cancellation, NULL);
    return result;
}

FT_EXPORT ssize_t write(int fd, const void *bytes, size_t length)
{
    ssize_t result;

    if (!ft_rank.pid || !length)
        return FT_LIBC(write)(fd, bytes, length);
    result = intercept(&(struct ft_change){fd, bytes, length, 0, true});
    if (fd == STDERR_FILENO && result > 0)
        ft_words_note(bytes, result);
    return result;
}

FT_EXPORT ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    if (!ft_rank.pid || !length)
        return FT_LIBC(pwrite)(fd, bytes, length, offset);
    return intercept(&(struct ft_change){fd, bytes, length, offset, false});
}

FT_EXPORT int ftruncate(int fd, off_t length)
{
    return (int)intercept(&(struct ft_change){.fd = fd, .offset = length});
}

/* Finishes a write of several parts that gave RESULT. Open MPI does not go on after a short count.
 * An OFFSET of -1 is the descriptor's position. */
static ssize_t finish_parts(int fd, const struct iovec *parts, int count, off_t offset,
                            ssize_t result)
{
    size_t done = result < 0 ? 0 : result;
    size_t end = 0;

    if (!ft_rank.active || (result < 0 && errno != ENOSPC && errno != EDQUOT))
        return result;
    for (int i = 0; i < count; i++)
        end += parts[i].iov_len;
    if (done == end || done >= INT_MAX / 2 || !got_room(fd, result))
        return result;
    for (end = 0; count-- > 0; parts++)
        if ((end += parts->iov_len) > done) {
            result = ft_change_perform(&(struct ft_change){
                fd, (const char *)parts->iov_base + parts->iov_len - (end - done), end - done,
                offset + (off_t)done, offset < 0});
            if (result < 0 || (done += result) < end)
                break;
        }
    return done ? (ssize_t)done : -1;
}

FT_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count)
{
    ssize_t result = finish_parts(fd, parts, count, -1, FT_LIBC(writev)(fd, parts, count));

    for (ssize_t left = fd == STDERR_FILENO ? result : 0; left > 0;
         left -= (ssize_t)parts++->iov_len)
        ft_words_note(parts->iov_base, ft_min(parts->iov_len, left));
    return result;
}

FT_EXPORT ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
    return finish_parts(fd, parts, count, offset, FT_LIBC(pwritev)(fd, parts, count, offset));
}

static bool has_backlog(int fd)
{
    const struct ft_file *file = ft_descriptors_file(fd);

    return file && file->backlog.first;
}

/* An OFFSET of -1 is the descriptor's position. A forked child has no lock, and needs none. */
static ssize_t read_with_backlog(int fd, void *buffer, size_t length, off_t offset)
{
    off_t start = offset < 0 ? ft_sys_lseek(fd, 0, SEEK_CUR) : offset;
    bool locks = ft_rank.active;
    ssize_t count;

    if (locks)
        ft_files_lock();
    count = ft_sys_pread(fd, buffer, length, start);
    if (count >= 0 && has_backlog(fd))
        count = (ssize_t)ft_backlog_correct(&ft_descriptors_file(fd)->backlog, start, buffer,
                                            length, count);
    if (count >= 0 && offset < 0)
        ft_sys_lseek(fd, start + count, SEEK_SET);
    if (locks)
        ft_files_unlock();
    return count;
}

FT_EXPORT ssize_t read(int fd, void *buffer, size_t length)
{
    return has_backlog(fd) ? read_with_backlog(fd, buffer, length, -1)
                           : FT_LIBC(read)(fd, buffer, length);
}

FT_EXPORT ssize_t pread(int fd, void *buffer, size_t length, off_t offset)
{
    return has_backlog(fd) && offset >= 0 ? read_with_backlog(fd, buffer, length, offset)
                                          : FT_LIBC(pread)(fd, buffer, length, offset);
}

/* The kernel reports a lost write once, so the file must not be called sound afterwards. */
static int sync_file(int (*next)(int), int fd)
{
    int result = next(fd);
    int saved = errno;

    if (result < 0 && saved != EINTR && saved != EINVAL && ft_descriptors_file(fd) &&
        ft_rank_is_this_process()) {
        ft_files_lock();
        if (ft_descriptors_file(fd))
            ft_file_fault(ft_descriptors_file(fd), FT_FAULT_WRITE_FAILED);
        ft_files_unlock();
    }
    errno = saved;
    return result;
}

FT_EXPORT int fsync(int fd)
{
    return sync_file(FT_LIBC(fsync), fd);
}

FT_EXPORT int fdatasync(int fd)
{
    return sync_file(FT_LIBC(fdatasync), fd);
}

FT_ALIAS(pread64, pread);
FT_ALIAS(pwrite64, pwrite);
FT_ALIAS(pwritev64, pwritev);
FT_ALIAS(ftruncate64, ftruncate);
