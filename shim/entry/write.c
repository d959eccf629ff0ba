/* The libc calls that read, write and sync a descriptor. */
#include <errno.h>
#include <sys/resource.h>

#include "shim/arch/processor.h"
#include "shim/discovery/discovery.h"
#include "shim/discovery/intercept.h"
#include "shim/files/descriptors.h"
#include "shim/lookup/libc.h"
#include "shim/signal/shortage.h"
#include "shim/signal/words.h"
#include "shim/versions/writes.h"

static bool is_full(ssize_t result)
{
    return result < 0 && (errno == ENOSPC || errno == EDQUOT);
}

/* Another write at `ulimit -f` would raise SIGXFSZ. An OFFSET of -1 is the descriptor's position.
 */
static bool is_at_size_limit(int fd, off_t offset)
{
    struct rlimit size = {0};

    syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &size);
    return (rlim_t)(offset < 0 ? syscall(SYS_lseek, fd, 0, SEEK_CUR) : offset) >= size.rlim_cur;
}

/* Whether a write that got only to OFFSET may have lacked room that journals take. */
static bool is_worth_finishing(int fd, off_t offset, ssize_t result)
{
    int saved = errno;
    bool is_worth = (result >= 0 || is_full(result)) && result < INT_MAX / 2 &&
                    ft_shortage_may_be_ours(fd) && !is_at_size_limit(fd, offset);

    errno = saved;
    return is_worth;
}

/* A full disk first cuts a write short, and only then refuses one. A short write has other causes
 * too, so only a refusal costs the journals. They may have been given up since it came. */
static ssize_t perform_making_room(const struct ft_change *change)
{
    ssize_t result = ft_change_perform(change);

    for (bool has_freed = true; is_full(result) && has_freed; result = ft_change_perform(change))
        has_freed = ft_shortage_relieve(change->fd);
    return result;
}

/* Goes on with CHANGE, of which DONE bytes are written. Returns how many are then, or -1 for none.
 */
static ssize_t finish(const struct ft_change *change, size_t done)
{
    ssize_t result;

    do {
        struct ft_change rest = {change->fd, (const char *)change->bytes + done,
                                 change->length - done, change->offset + (off_t)done,
                                 change->at_position};

        result = perform_making_room(&rest);
        done += result < 0 ? 0 : result;
    } while (
        result > 0 && done < change->length &&
        !is_at_size_limit(change->fd, change->at_position ? -1 : change->offset + (off_t)done));
    return done ? (ssize_t)done : result;
}

static ssize_t change_other(const struct ft_change *change)
{
    ssize_t result = ft_change_perform(change);
    size_t done = result < 0 ? 0 : result;

    if (result != (ssize_t)change->length &&
        is_worth_finishing(change->fd, change->at_position ? -1 : change->offset + (off_t)done,
                           result))
        result = finish(change, done);
    if (result > 0 && (size_t)result == change->length)
        ft_discovery_after_write(change);
    return result;
}

static ssize_t dispatch(const struct ft_change *change)
{
    if (change->offset >= 0 && ft_descriptors_file(change->fd))
        return ft_intercept_change(change);
    return ft_rank.active ? change_other(change) : ft_change_perform(change);
}

static ssize_t after_write(int fd, ssize_t result)
{
    if (ft_writes_follows(fd))
        ft_writes_after_write(fd, result < 0 && errno != EINTR && errno != EAGAIN);
    return result;
}

static ssize_t intercept(const struct ft_change *change)
{
    if (!ft_writes_follows(change->fd) || change->offset < 0)
        return dispatch(change);
    if (change->length)
        ft_writes_before_write(change->fd, change->at_position ? -1 : change->offset,
                               change->length);
    else
        ft_writes_before_truncate(change->fd, change->offset);
    return after_write(change->fd, dispatch(change));
}

static bool is_watched(void)
{
    return ft_rank.pid || ft_rank.host_files;
}

FT_EXPORT ssize_t write(int fd, const void *bytes, size_t length)
{
    ssize_t result;

    if (!is_watched() || !length)
        return FT_LIBC(write)(fd, bytes, length);
    result = intercept(&(struct ft_change){fd, bytes, length, 0, true});
    if (fd == STDERR_FILENO && result > 0)
        ft_words_note(bytes, result);
    return result;
}

FT_EXPORT ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    if (!is_watched() || !length)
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

    if (!ft_rank.active || (result < 0 && !is_full(result)))
        return result;
    for (int i = 0; i < count; i++)
        end += parts[i].iov_len;
    if (done == end || !is_worth_finishing(fd, offset < 0 ? -1 : offset + (off_t)done, result))
        return result;
    for (end = 0; count-- > 0; parts++)
        if ((end += parts->iov_len) > done) {
            struct ft_change part = {fd,
                                     (const char *)parts->iov_base + parts->iov_len - (end - done),
                                     end - done, offset + (off_t)done, offset < 0};

            result = is_at_size_limit(fd, offset < 0 ? -1 : part.offset) ? -1 : finish(&part, 0);
            if (result < 0 || (done += result) < end)
                break;
        }
    return done ? (ssize_t)done : -1;
}

static void before_parts(int fd, const struct iovec *parts, int count, off_t offset)
{
    size_t length = 0;

    for (int i = 0; ft_writes_follows(fd) && parts && i < count; i++)
        length += parts[i].iov_len;
    if (length)
        ft_writes_before_write(fd, offset, length);
}

FT_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count)
{
    ssize_t result;

    before_parts(fd, parts, count, -1);
    result = after_write(fd, finish_parts(fd, parts, count, -1, FT_LIBC(writev)(fd, parts, count)));

    for (ssize_t left = fd == STDERR_FILENO ? result : 0; left > 0;
         left -= (ssize_t)parts++->iov_len)
        ft_words_note(parts->iov_base, ft_min(parts->iov_len, left));
    return result;
}

FT_EXPORT ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
    before_parts(fd, parts, count, offset);
    return after_write(
        fd, finish_parts(fd, parts, count, offset, FT_LIBC(pwritev)(fd, parts, count, offset)));
}

/* glibc has it only from 2.26 on. An OFFSET of -1 is the descriptor's position. */
FT_EXPORT ssize_t pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    if (!flags)
        return offset == -1 ? writev(fd, parts, count) : pwritev(fd, parts, count, offset);
    before_parts(fd, parts, count, offset);
    return after_write(fd, syscall(FT_SYS_PWRITEV2, fd, parts, count, offset, 0L, flags));
}

FT_EXPORT off_t lseek(int fd, off_t offset, int whence)
{
    if (ft_writes_follows(fd) && (whence != SEEK_CUR || offset))
        ft_writes_note_seek(fd);
    return FT_LIBC(lseek)(fd, offset, whence);
}

FT_EXPORT ssize_t read(int fd, void *buffer, size_t length)
{
    return ft_intercept_has_backlog(fd) ? ft_intercept_read(fd, buffer, length, -1)
                                        : FT_LIBC(read)(fd, buffer, length);
}

FT_EXPORT ssize_t pread(int fd, void *buffer, size_t length, off_t offset)
{
    return ft_intercept_has_backlog(fd) && offset >= 0
               ? ft_intercept_read(fd, buffer, length, offset)
               : FT_LIBC(pread)(fd, buffer, length, offset);
}

static int sync_file(int (*next)(int), int fd)
{
    int result = next(fd);

    if (result < 0 && errno != EINTR && errno != EINVAL && ft_descriptors_file(fd) &&
        ft_rank_is_this_process())
        ft_intercept_failed_sync(fd);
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

FT_ALIAS(lseek64, lseek);
FT_ALIAS(pread64, pread);
FT_ALIAS(pwrite64, pwrite);
FT_ALIAS(pwritev64, pwritev);
FT_ALIAS(pwritev64v2, pwritev2);
FT_ALIAS(ftruncate64, ftruncate);
