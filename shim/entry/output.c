/* The stdio calls that write. They reach the kernel from inside libc, where the wrapper of `write`
 * does not see them. They matter on standard error, and where the program may be overwriting a
 * file. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "shim/core/call.h"
#include "shim/lookup/libc.h"
#include "shim/signal/words.h"
#include "shim/versions/writes.h"

FT_INLINE bool is_noted(const FILE *stream)
{
    return FT_UNLIKELY(stream == stderr) && ft_rank.active;
}

static __attribute__((noinline)) void note_overwrite(FILE *stream, size_t length)
{
    int saved = errno;
    off_t offset = ft_writes_has_sought(stream->_fileno) && length ? ftello(stream) : -1;

    if (offset >= 0)
        ft_writes_before_write(stream->_fileno, offset, length);
    errno = saved;
}

FT_INLINE void before_write(FILE *stream, size_t length)
{
    if (FT_UNLIKELY(ft_writes.has_sought_streams) && stream && ft_writes_follows(stream->_fileno))
        note_overwrite(stream, length);
}

FT_EXPORT size_t fwrite(const void *items, size_t size, size_t count, FILE *stream)
{
    before_write(stream, size * count);
    if (is_noted(stream))
        ft_words_note(items, size * count);
    return FT_LIBC(fwrite)(items, size, count, stream);
}

FT_EXPORT int fputs(const char *text, FILE *stream)
{
    before_write(stream, FT_UNLIKELY(ft_writes.has_sought_streams) ? strlen(text) : 0);
    if (is_noted(stream))
        ft_words_note(text, strlen(text));
    return FT_LIBC(fputs)(text, stream);
}

FT_EXPORT int fputc(int character, FILE *stream)
{
    before_write(stream, 1);
    if (is_noted(stream))
        ft_words_note(&(char){(char)character}, 1);
    return FT_LIBC(fputc)(character, stream);
}

#undef putc
FT_EXPORT int putc(int character, FILE *stream) __attribute__((alias("fputc")));

/* A format with %n, which fortified programs must not get past, is left to libc alone. */
static __attribute__((noinline)) void note_formatted(const char *format, va_list arguments)
{
    char text[FT_OUTPUT_SIZE / 2];
    int saved = errno;
    va_list copy;
    int length;

    for (const char *at = format; at && (at = strchr(at, '%')); at += *at != '\0') {
        at += 1 + strspn(at + 1, "0123456789$*.#-+ 'IhlqLjzZt");
        if (*at == 'n')
            return;
    }
    va_copy(copy, arguments);
    length = vsnprintf(text, sizeof text, format, copy);
    va_end(copy);
    if (length > 0)
        ft_words_note(text, ft_min(length, sizeof text - 1));
    errno = saved;
}

/* Old bytes are kept in blocks, and further ahead the longer the writing goes on. */
enum { USUAL_LINE = 80 };

FT_EXPORT int vfprintf(FILE *stream, const char *format, va_list arguments)
{
    before_write(stream, USUAL_LINE);
    if (is_noted(stream))
        note_formatted(format, arguments);
    return FT_LIBC(vfprintf)(stream, format, arguments);
}

FT_EXPORT int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments)
{
    before_write(stream, USUAL_LINE);
    if (is_noted(stream))
        note_formatted(format, arguments);
    return FT_LIBC(__vfprintf_chk)(stream, level, format, arguments);
}

FT_EXPORT int fprintf(FILE *stream, const char *format, ...)
{
    va_list arguments;
    int result;

    va_start(arguments, format);
    result = vfprintf(stream, format, arguments);
    va_end(arguments);
    return result;
}

FT_EXPORT int __fprintf_chk(FILE *stream, int level, const char *format, ...)
{
    va_list arguments;
    int result;

    va_start(arguments, format);
    result = __vfprintf_chk(stream, level, format, arguments);
    va_end(arguments);
    return result;
}

FT_EXPORT void perror(const char *prefix)
{
    bool has_prefix = prefix && *prefix;
    int saved = errno;
    char text[512];

    if (ft_rank.active && snprintf(text, sizeof text, "%.300s%s%m\n", has_prefix ? prefix : "",
                                   has_prefix ? ": " : "") > 0)
        ft_words_note(text, strlen(text));
    errno = saved;
    FT_LIBC(perror)(prefix);
}
