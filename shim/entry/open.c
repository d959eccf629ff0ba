/* The libc calls that open, duplicate and close a descriptor. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "shim/discovery/discovery.h"
#include "shim/files/descriptors.h"
#include "shim/lookup/libc.h"
#include "shim/versions/reading.h"
#include "shim/versions/writes.h"

/* A child of a rank logs what it writes. */
__attribute__((constructor)) static void join_file_log(void)
{
    const char *setting = getenv(FT_FILE_LOG_VARIABLE);

    if (setting)
        ft_events_join(setting);
}

static bool takes_mode(int flags)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

static int open_as(uintptr_t caller, const char *path, int flags, mode_t mode)
{
    int fd = ft_discovery_open(caller, path, flags, mode);

    return fd < 0 && ft_discovery_free_descriptors() ? ft_discovery_open(caller, path, flags, mode)
                                                     : fd;
}

static int open_in(int directory, const char *path, int flags, mode_t mode)
{
    struct ft_open_call call = {.directory = directory, .name = path, .flags = flags};
    int fd;

    ft_writes_before_open(&call);
    do
        fd = FT_LIBC(openat)(directory, path, flags, mode);
    while (fd < 0 && ft_discovery_free_descriptors());
    ft_writes_after_open(&call, fd);
    return fd;
}

FT_EXPORT int open(const char *path, int flags, ...)
{
    va_list arguments;
    mode_t mode;

    va_start(arguments, flags);
    mode = takes_mode(flags) ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return open_as(FT_CALLER, path, flags, mode);
}

FT_EXPORT int openat(int directory, const char *path, int flags, ...)
{
    va_list arguments;
    mode_t mode;

    va_start(arguments, flags);
    mode = takes_mode(flags) ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return open_in(directory, path, flags, mode);
}

FT_EXPORT int creat(const char *path, mode_t mode)
{
    return open_as(FT_CALLER, path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

/* What open and openat become under _FORTIFY_SOURCE. */
FT_EXPORT int __open_2(const char *path, int flags)
{
    return takes_mode(flags) ? FT_LIBC(__open_2)(path, flags) : open_as(FT_CALLER, path, flags, 0);
}

FT_EXPORT int __openat_2(int directory, const char *path, int flags)
{
    return takes_mode(flags) ? FT_LIBC(__openat_2)(directory, path, flags)
                             : open_in(directory, path, flags, 0);
}

/* The descriptor may be that of a protected file too, as with an HDF5 that ftshim cannot see. */
FT_EXPORT int close(int fd)
{
    struct ft_close_call call;
    bool is_followed = ft_writes_follows(fd);
    int result;

    if (is_followed)
        ft_writes_before_close(&call, fd);
    ft_discovery_before_close(fd);
    result = ft_descriptors_file(fd) && ft_rank_is_this_process() ? ft_descriptors_close(fd, NULL)
                                                                  : FT_LIBC(close)(fd);
    if (is_followed)
        ft_writes_after_close(&call, result < 0 && errno != EINTR);
    ft_reading_catch_up();
    return result;
}

/* It stands for an opening, an ftruncate and a close. */
FT_EXPORT int truncate(const char *path, off_t length)
{
    struct ft_open_call call = {
        .directory = AT_FDCWD, .name = path, .flags = length ? O_WRONLY : O_WRONLY | O_TRUNC};
    int result;

    ft_writes_before_cut(&call, length);
    result = FT_LIBC(truncate)(path, length);
    ft_writes_after_cut(&call, result < 0);
    return result;
}
FT_ALIAS(truncate64, truncate);

FT_EXPORT int dup(int fd)
{
    if (ft_writes_follows(fd))
        ft_writes_note_duplicate(fd);
    return FT_LIBC(dup)(fd);
}

FT_EXPORT int dup2(int fd, int other)
{
    struct ft_close_call call = {0};
    int result;

    if (fd != other && ft_writes_follows(fd))
        ft_writes_note_duplicate(fd);
    if (fd != other && ft_writes_follows(other))
        ft_writes_before_close(&call, other);
    result = FT_LIBC(dup2)(fd, other);
    ft_writes_after_close(&call, false);
    return result;
}

static int created(int fd)
{
    ft_writes_created(fd);
    return fd;
}

FT_EXPORT int mkstemp(char *name)
{
    return created(FT_LIBC(mkstemp)(name));
}

FT_EXPORT int mkostemp(char *name, int flags)
{
    return created(FT_LIBC(mkostemp)(name, flags));
}

FT_EXPORT int mkstemps(char *name, int ending)
{
    return created(FT_LIBC(mkstemps)(name, ending));
}

FT_ALIAS(mkstemp64, mkstemp);
FT_ALIAS(mkostemp64, mkostemp);
FT_ALIAS(mkstemps64, mkstemps);

FT_ALIAS(open64, open);
FT_ALIAS(__open64_2, __open_2);

FT_ALIAS(openat64, openat);
FT_ALIAS(__openat64_2, __openat_2);
FT_ALIAS(creat64, creat);
