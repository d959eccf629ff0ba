/* The libc calls with which HDF5 opens and closes a file. */
#include <errno.h>
#include <stdarg.h>

#include "shim/files/descriptors.h"
#include "shim/lookup/libc.h"
#include "shim/rescue/discovery.h"

FT_EXPORT int open(const char *path, int flags, ...)
{
    va_list arguments;
    mode_t mode;

    va_start(arguments, flags);
    mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return ft_discovery_open(FT_CALLER, path, flags, mode);
}

/* What open becomes under _FORTIFY_SOURCE. */
FT_EXPORT int __open_2(const char *path, int flags)
{
    return flags & O_CREAT ? FT_LIBC(__open_2)(path, flags)
                           : ft_discovery_open(FT_CALLER, path, flags, 0);
}

FT_EXPORT FILE *fopen(const char *path, const char *mode)
{
    FILE *stream = FT_LIBC(fopen)(path, mode);

    ft_discovery_after_fopen(FT_CALLER, stream, path, mode);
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
