#include "shim/files/open.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "shim/files/change.h"
#include "shim/files/descriptors.h"
#include "shim/hdf5/library.h"
#include "shim/lookup/libc.h"
#include "shim/signal/dispositions.h"
#include "shim/signal/shortage.h"
#include "store/sys.h"

static uintptr_t early_openers[4096]; /* by descriptor */

static void attach(int fd, struct ft_hdf5 *library, enum ft_fault fault, const char *name)
{
    if (library && !library->usable)
        fault = FT_FAULT_UNSEEN_LIBRARY;
    ft_track_lock();
    ft_descriptors_attach(fd, ft_fault_cure(fault) == FT_CURE_COMMIT ? library : NULL, fault, name);
    ft_track_unlock();
}

void ft_open_adopt(void)
{
    for (int fd = 0; fd < (int)FT_COUNT(early_openers); fd++) {
        struct ft_hdf5 *library = early_openers[fd] ? ft_hdf5_at(early_openers[fd]) : NULL;

        if (library) {
            ft_hdf5_prepare(library);
            attach(fd, library, FT_FAULT_UNCOMMITTED, NULL);
        }
    }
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
    if (failure == EMFILE && ft_track_give_way(NULL, FT_FAULT_DESCRIPTORS)) {
        fd = FT_LIBC(open)(path, flags & ~O_TRUNC, mode);
        failure = fd < 0 ? errno : 0;
    }
    ft_track_unlock();
    if (fd >= 0)
        attach(fd, library, FT_FAULT_NONE, path);
    if (fd >= 0 && (flags & O_TRUNC) && ft_sys_fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size > 0 && ftruncate(fd, 0) < 0) {
        failure = errno;
        close(fd);
    }
    errno = failure ? failure : saved;
    return failure ? -1 : fd;
}

static int open_from(uintptr_t caller, const char *path, int flags, mode_t mode)
{
    bool writes = (flags & O_ACCMODE) == O_RDWR;
    struct ft_hdf5 *library = NULL;
    int fd;

    /* Looking for a new library takes the loader's lock, which a signal handler must not. */
    if (writes && ft_rank_is_this_process())
        library = ft_dispositions_in_handler() ? ft_hdf5_known_at(caller) : ft_hdf5_at(caller);
    if (library)
        return open_for_hdf5(library, path, flags, mode);
    fd = FT_LIBC(open)(path, flags, mode);
    if (!ft_rank.pid && (unsigned)fd < FT_COUNT(early_openers))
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
    return open_from(FT_CALLER, path, flags, mode);
}

/* What open becomes under _FORTIFY_SOURCE. */
FT_EXPORT int __open_2(const char *path, int flags)
{
    return flags & O_CREAT ? FT_LIBC(__open_2)(path, flags) : open_from(FT_CALLER, path, flags, 0);
}

/* HDF5's stdio driver writes from inside libc, where nothing can be seen. */
FT_EXPORT FILE *fopen(const char *path, const char *mode)
{
    FILE *stream = FT_LIBC(fopen)(path, mode);
    int saved = errno;

    if (stream && strchr(mode, '+') && ft_rank_is_this_process() && ft_hdf5_at(FT_CALLER))
        attach(fileno(stream), NULL, FT_FAULT_UNSEEN_DRIVER, NULL);
    errno = saved;
    return stream;
}

/* A network file system may report a failed write only now. STREAM is FD's, or NULL. */
static int close_protected(int fd, FILE *stream)
{
    struct ft_file *file;
    int saved = errno;
    int failure = 0;
    int cancellation;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    ft_track_lock();
    file = ft_descriptors_file(fd);
    if ((stream && fflush(stream) != 0) ||
        (file && file->openings == 1 && ft_change_catch_up(file) < 0))
        failure = errno;
    else if (file)
        ft_track_closing(file);
    if (file)
        ft_descriptors_detach(fd);
    if ((stream ? FT_LIBC(fclose)(stream) : FT_LIBC(close)(fd)) != 0 && !failure)
        failure = errno;
    if (file)
        ft_track_closed(file, failure && failure != EINTR && !file->backlog.first);
    ft_track_unlock();
    pthread_setcancelstate(cancellation, NULL);
    errno = failure ? failure : saved;
    return failure ? -1 : 0;
}

FT_EXPORT int close(int fd)
{
    if (!ft_rank.pid && (unsigned)fd < FT_COUNT(early_openers))
        early_openers[fd] = 0;
    if (ft_descriptors_file(fd) && ft_rank_is_this_process())
        return close_protected(fd, NULL);
    return FT_LIBC(close)(fd);
}

FT_EXPORT int fclose(FILE *stream)
{
    int saved = errno;
    int fd = ft_rank.active ? fileno(stream) : -1;

    errno = saved;
    if (ft_descriptors_file(fd) && ft_rank_is_this_process())
        return close_protected(fd, stream);
    return FT_LIBC(fclose)(stream);
}

FT_ALIAS(open64, open);
FT_ALIAS(__open64_2, __open_2);
FT_ALIAS(fopen64, fopen);
