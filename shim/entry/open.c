/* The libc calls that open and close a file. HDF5 uses only open and fopen. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "shim/discovery/discovery.h"
#include "shim/files/descriptors.h"
#include "shim/lookup/libc.h"
#include "shim/signal/written.h"

/* A child of a rank logs what it writes. */
__attribute__((constructor)) static void join_file_log(void)
{
    const char *setting = getenv(FT_FILE_LOG_VARIABLE);

    if (setting)
        ft_written_start(setting);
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
    int fd = FT_LIBC(openat)(directory, path, flags, mode);

    if (fd < 0 && ft_discovery_free_descriptors())
        fd = FT_LIBC(openat)(directory, path, flags, mode);
    if ((flags & O_ACCMODE) != O_RDONLY)
        ft_written_note_open(fd);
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

FT_EXPORT FILE *fopen(const char *path, const char *mode)
{
    FILE *stream = FT_LIBC(fopen)(path, mode);

    if (!stream && ft_discovery_free_descriptors())
        stream = FT_LIBC(fopen)(path, mode);
    ft_discovery_after_fopen(FT_CALLER, stream, mode);
    return stream;
}

FT_EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    stream = FT_LIBC(freopen)(path, mode, stream);
    ft_discovery_after_fopen(FT_CALLER, stream, mode);
    return stream;
}

FT_EXPORT int close(int fd)
{
    ft_discovery_before_close(fd);
    if (ft_descriptors_file(fd) && ft_rank_is_this_process())
        return ft_descriptors_close(fd, NULL);
    return FT_LIBC(close)(fd);
}

FT_EXPORT int fclose(FILE *stream)
{
    int saved = errno;
    int fd = fileno(stream);

    errno = saved;
    ft_discovery_before_close(fd);
    if (ft_descriptors_file(fd) && ft_rank_is_this_process())
        return ft_descriptors_close(fd, stream);
    return FT_LIBC(fclose)(stream);
}

FT_ALIAS(open64, open);
FT_ALIAS(__open64_2, __open_2);
FT_ALIAS(fopen64, fopen);
FT_ALIAS(openat64, openat);
FT_ALIAS(__openat64_2, __openat_2);
FT_ALIAS(creat64, creat);
FT_ALIAS(freopen64, freopen);
