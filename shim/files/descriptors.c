#include "shim/files/descriptors.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include "shim/hdf5/library.h"
#include "shim/lookup/libc.h"
#include "shim/threads.h"
#include "store/io.h"
#include "store/superblock.h"

#define CALLER ((uintptr_t)__builtin_return_address(0))
#define ALIAS(name, original)                                                                      \
    FT_EXPORT extern __typeof__(original) name __attribute__((alias(#original)))

enum { MOST_DESCRIPTORS = 1 << 20, EARLY_DESCRIPTORS = 256 };

static struct ft_file **files; /* by descriptor */
static unsigned file_count;    /* 0 in a process that is not a protected rank */
static uintptr_t early_openers[EARLY_DESCRIPTORS];

struct ft_file *ft_descriptors_file(int fd)
{
    return (unsigned)fd < file_count ? files[fd] : NULL;
}

void ft_descriptors_forget(void)
{
    file_count = 0;
}

static void detach(int fd)
{
    struct ft_file *file = files[fd];

    files[fd] = NULL;
    for (unsigned other = 0; file->openings > 1 && file->fd == fd && other < file_count; other++)
        if (files[other] == file)
            file->fd = file->journal.data_fd = (int)other;
    ft_track_close(file);
}

static struct ft_file *attach(int fd, struct ft_hdf5 *library, enum ft_fault fault,
                              const char *name)
{
    struct ft_file *file;

    if (!files || fd >= MOST_DESCRIPTORS)
        return NULL;
    if (files[fd]) { /* it was closed in some way that the shim does not see */
        files[fd]->sealed = true;
        detach(fd);
    }
    if (library && !library->usable)
        fault = FT_FAULT_UNSEEN_LIBRARY;
    file = ft_track_open(fd, fault < FT_FAULT_UNSEEN_DRIVER ? library : NULL, fault);
    if (!file)
        return NULL;
    files[fd] = file;
    file_count = ft_max(file_count, fd + 1);
    if (name && !file->opened_as)
        file->opened_as = strdup(name);
    return file;
}

void ft_descriptors_adopt(void)
{
    files = mmap(NULL, MOST_DESCRIPTORS * sizeof(void *), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (files == MAP_FAILED)
        files = NULL;
    for (int fd = 0; fd < EARLY_DESCRIPTORS; fd++) {
        struct ft_hdf5 *library = early_openers[fd] ? ft_hdf5_at(early_openers[fd]) : NULL;

        if (!library)
            continue;
        ft_hdf5_prepare(library);
        ft_track_lock();
        attach(fd, library, FT_FAULT_UNCOMMITTED, NULL);
        ft_track_unlock();
    }
}

/* One change to a file. A truncation is to OFFSET, and has no LENGTH. */
struct change {
    int fd;
    const void *bytes;
    size_t length;
    off_t offset;
    bool at_position; /* of the descriptor */
};

static ssize_t perform(const struct change *change)
{
    if (!change->length)
        return ft_sys_ftruncate(change->fd, change->offset);
    /* Another tool may be watching these. */
    if (change->at_position)
        return FT_LIBC(write)(change->fd, change->bytes, change->length);
    return FT_LIBC(pwrite)(change->fd, change->bytes, change->length, change->offset);
}

static bool is_signature(const struct change *change)
{
    return change->length >= FT_HDF5_SIGNATURE_LENGTH &&
           memcmp(change->bytes, FT_HDF5_SIGNATURE, FT_HDF5_SIGNATURE_LENGTH) == 0;
}

static ssize_t change_file(struct ft_file *file, const struct change *change)
{
    uint64_t start = change->at_position ? ft_sys_lseek(change->fd, 0, SEEK_CUR) : change->offset;
    uint64_t size = file->journal.size;
    bool written = file->journal.written || start + change->length > size;
    int saved = errno;
    ssize_t result;

    if (file->sealed)
        return (ssize_t)change->length;
    ft_track_save(file,
                  (struct ft_range){start, change->length ? start + change->length : UINT64_MAX});
    while ((result = perform(change)) < 0 && (errno == ENOSPC || errno == EDQUOT)) {
        int cause = errno;
        bool freed = ft_track_give_way(FT_FAULT_JOURNAL_IO);

        errno = cause;
        if (!freed)
            break;
    }
    if (result < 0)
        saved = errno;
    else
        size = change->length ? ft_max(size, start + result) : start;
    ft_track_changed(file, size, result < 0 && saved != EINTR);
    /* Marking the file as open or closed is nothing to commit. */
    if (result > 0 && (size_t)result <= sizeof((struct ft_superblock *)0)->cleared &&
        is_signature(change))
        file->journal.written = written;
    errno = saved;
    return result;
}

/* A statically linked HDF5 shows itself only by writing its signature. */
static void look_for_hdf5(const struct change *change)
{
    int saved = errno;

    if (is_signature(change) && ft_rank_is_this_process() &&
        ft_thread_current->position == FT_OUTSIDE &&
        (fcntl(change->fd, F_GETFL) & O_ACCMODE) == O_RDWR) {
        ft_track_lock();
        attach(change->fd, NULL, FT_FAULT_UNSEEN_LIBRARY, NULL);
        ft_track_unlock();
    }
    errno = saved;
}

static ssize_t intercept(const struct change *change)
{
    struct ft_file *file = ft_descriptors_file(change->fd);
    int cancellation;
    ssize_t result;

    if (!file || change->offset < 0) {
        result = change->length ? perform(change) : FT_LIBC(ftruncate)(change->fd, change->offset);
        if (result >= FT_HDF5_SIGNATURE_LENGTH && ft_rank.active)
            look_for_hdf5(change);
        return result;
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    ft_track_lock();
    file = ft_descriptors_file(change->fd);
    result = file ? change_file(file, change) : perform(change);
    ft_track_unlock();
    pthread_setcancelstate(cancellation, NULL);
    return result;
}

FT_EXPORT ssize_t write(int fd, const void *bytes, size_t length)
{
    if (!ft_rank.active || !length)
        return FT_LIBC(write)(fd, bytes, length);
    return intercept(&(struct change){fd, bytes, length, 0, true});
}

FT_EXPORT ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    if (!ft_rank.active || !length)
        return FT_LIBC(pwrite)(fd, bytes, length, offset);
    return intercept(&(struct change){fd, bytes, length, offset, false});
}

FT_EXPORT int ftruncate(int fd, off_t length)
{
    return (int)intercept(&(struct change){.fd = fd, .offset = length});
}

/* The truncation waits until the journal can hold what it would destroy. */
static int open_for_hdf5(struct ft_hdf5 *library, const char *path, int flags, mode_t mode)
{
    int saved = errno;
    int fd = FT_LIBC(open)(path, flags & ~O_TRUNC, mode);
    int failure = fd < 0 ? errno : 0;
    struct stat status;

    ft_hdf5_prepare(library);
    ft_track_lock();
    if (failure == EMFILE && ft_track_give_way(FT_FAULT_DESCRIPTORS)) {
        fd = FT_LIBC(open)(path, flags & ~O_TRUNC, mode);
        failure = fd < 0 ? errno : 0;
    }
    if (fd >= 0)
        attach(fd, library, FT_FAULT_NONE, path);
    ft_track_unlock();
    if (fd >= 0 && (flags & O_TRUNC) && ft_sys_fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size > 0 && intercept(&(struct change){.fd = fd}) < 0) {
        failure = errno;
        close(fd);
    }
    errno = failure ? failure : saved;
    return failure ? -1 : fd;
}

static int open_from(uintptr_t caller, const char *path, int flags, mode_t mode)
{
    bool writes = (flags & O_ACCMODE) == O_RDWR;
    struct ft_hdf5 *library = writes && ft_rank_is_this_process() ? ft_hdf5_at(caller) : NULL;
    int fd;

    if (library)
        return open_for_hdf5(library, path, flags, mode);
    fd = FT_LIBC(open)(path, flags, mode);
    if (!ft_rank.pid && (unsigned)fd < EARLY_DESCRIPTORS)
        early_openers[fd] = writes ? caller : 0;
    return fd;
}

FT_EXPORT int open(const char *path, int flags, ...)
{
    va_list arguments;
    mode_t mode;

    va_start(arguments, flags);
    mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return open_from(CALLER, path, flags, mode);
}

/* What open becomes under _FORTIFY_SOURCE. */
FT_EXPORT int __open_2(const char *path, int flags)
{
    return flags & O_CREAT ? FT_LIBC(__open_2)(path, flags) : open_from(CALLER, path, flags, 0);
}

static void before_close(int fd)
{
    int saved = errno;

    if (!ft_rank.pid && (unsigned)fd < EARLY_DESCRIPTORS)
        early_openers[fd] = 0;
    if (!ft_descriptors_file(fd) || !ft_rank_is_this_process())
        return;
    ft_track_lock();
    if (files[fd])
        detach(fd);
    ft_track_unlock();
    errno = saved;
}

FT_EXPORT int close(int fd)
{
    before_close(fd);
    return FT_LIBC(close)(fd);
}

/* HDF5's stdio driver writes from inside libc, where nothing can be seen. */
FT_EXPORT FILE *fopen(const char *path, const char *mode)
{
    FILE *stream = FT_LIBC(fopen)(path, mode);
    int saved = errno;

    if (stream && strchr(mode, '+') && ft_rank_is_this_process() && ft_hdf5_at(CALLER)) {
        ft_track_lock();
        attach(fileno(stream), NULL, FT_FAULT_UNSEEN_DRIVER, NULL);
        ft_track_unlock();
    }
    errno = saved;
    return stream;
}

FT_EXPORT int fclose(FILE *stream)
{
    int saved = errno;
    int fd = file_count ? fileno(stream) : -1;

    if (ft_descriptors_file(fd) && fflush(stream) != 0) {
        saved = errno;
        ft_track_lock();
        ft_track_drop(files[fd]);
        ft_track_unlock();
        before_close(fd);
        FT_LIBC(fclose)(stream);
        errno = saved;
        return EOF;
    }
    before_close(fd);
    errno = saved;
    return FT_LIBC(fclose)(stream);
}

ALIAS(open64, open);
ALIAS(__open64_2, __open_2);
ALIAS(pwrite64, pwrite);
ALIAS(ftruncate64, ftruncate);
ALIAS(fopen64, fopen);
