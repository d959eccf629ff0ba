/* The stdio calls that open, position and close a stream. */
#include <errno.h>
#include <string.h>

#include "shim/discovery/discovery.h"
#include "shim/files/descriptors.h"
#include "shim/lookup/libc.h"
#include "shim/versions/reading.h"
#include "shim/versions/writes.h"

static int flags_for(const char *mode)
{
    int access = strchr(mode, '+') ? O_RDWR : O_WRONLY;

    if (mode[0] == 'w')
        return access | O_CREAT | O_TRUNC | (strchr(mode, 'x') ? O_EXCL : 0);
    if (mode[0] == 'a')
        return access | O_CREAT | O_APPEND;
    return access == O_RDWR ? O_RDWR : O_RDONLY;
}

/* With an OLD stream, it is freopen. */
static FILE *open_stream(uintptr_t caller, const char *path, const char *mode, FILE *old)
{
    struct ft_open_call call = {AT_FDCWD, path, flags_for(mode), .is_stream = true};
    FILE *stream;

    ft_writes_before_open(&call);
    do
        stream = old ? FT_LIBC(freopen)(path, mode, old) : FT_LIBC(fopen)(path, mode);
    while (!stream && !old && ft_discovery_free_descriptors());
    ft_writes_after_open(&call, stream ? stream->_fileno : -1);
    ft_discovery_after_fopen(caller, stream, mode);
    return stream;
}

FT_EXPORT FILE *fopen(const char *path, const char *mode)
{
    return open_stream(FT_CALLER, path, mode, NULL);
}

/* Returns 0, or why the stream's last bytes could not be written. */
static int before_close(struct ft_close_call *call, FILE *stream)
{
    int saved = errno;
    int failure = fflush(stream) != 0 ? errno : 0;

    ft_writes_before_close(call, stream->_fileno);
    call->flags |= ferror(stream) ? FT_EVENT_CUT_SHORT : 0;
    errno = saved;
    return failure;
}

FT_EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    struct ft_close_call call;

    if (ft_writes_follows(stream->_fileno))
        ft_writes_after_close(&call, before_close(&call, stream));
    return open_stream(FT_CALLER, path, mode, stream);
}

FT_EXPORT int fclose(FILE *stream)
{
    int fd = stream->_fileno;
    struct ft_close_call call = {0};
    int failure = ft_writes_follows(fd) ? before_close(&call, stream) : 0;
    int result;

    ft_discovery_before_close(fd);
    result = ft_descriptors_file(fd) && ft_rank_is_this_process() ? ft_descriptors_close(fd, stream)
                                                                  : FT_LIBC(fclose)(stream);
    ft_writes_after_close(&call, result != 0);
    ft_reading_catch_up();
    if (!failure)
        return result;
    errno = failure;
    return EOF;
}

static void note_seek(const FILE *stream)
{
    if (ft_writes_follows(stream->_fileno))
        ft_writes_note_seek(stream->_fileno);
}

FT_EXPORT int fseeko(FILE *stream, off_t offset, int whence)
{
    note_seek(stream);
    return FT_LIBC(fseeko)(stream, offset, whence);
}

FT_EXPORT void rewind(FILE *stream)
{
    note_seek(stream);
    FT_LIBC(rewind)(stream);
}

FT_ALIAS(fopen64, fopen);
FT_ALIAS(freopen64, freopen);
FT_ALIAS(fseek, fseeko);
FT_ALIAS(fseeko64, fseeko);
