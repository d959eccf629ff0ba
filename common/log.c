#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/base.h"
#include "common/sys.h"

enum ft_log_level ft_log_level = FT_LOG_INFO;
_Atomic bool ft_log_went_unheard;

/* mbrtowc would need a locale, and the locale belongs to the program. */
size_t ft_text_character(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    unsigned lead = bytes[0];
    size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    unsigned low = 0x80; /* and high: what the second byte may be */
    unsigned high = 0xbf;

    if (lead == 0xe0 || lead == 0xf0) /* lower ones would have a shorter form */
        low = lead == 0xe0 ? 0xa0 : 0x90;
    if (lead == 0xed || lead == 0xf4) /* higher ones are surrogates, or past the last character */
        high = lead == 0xed ? 0x9f : 0x8f;

    if (lead < 0x80)
        return lead != 0;
    if (lead < 0xc2 || lead > 0xf4 || bytes[1] < low || bytes[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

char *ft_text_escape(char *out, size_t size, const char *text)
{
    size_t used = 0;

    while (*text && used + 5 <= size) {
        unsigned char lead = (unsigned char)text[0];
        size_t length = ft_text_character(text);
        bool control =
            lead < 0x20 || lead == 0x7f || (lead == 0xc2 && (unsigned char)text[1] < 0xa0);

        if (length && !control) {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        } else {
            used += snprintf(out + used, size - used, "\\x%02x", lead);
            text++;
        }
    }
    out[used] = '\0';
    return out;
}

void ft_log(enum ft_log_level level, const char *format, ...)
{
    static const char prefix[] = "ftshim: ";
    char text[4000];
    char line[4096];
    int saved = errno;
    va_list arguments;
    size_t length;

    if (!ft_log_shows(level))
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(line, prefix, sizeof prefix);
    ft_text_escape(line + strlen(prefix), sizeof line - sizeof prefix, text);
    length = strlen(line);
    line[length++] = '\n';
    /* One write of at most PIPE_BUF, so lines from several processes never interleave. */
    while (syscall(SYS_write, STDERR_FILENO, line, length) < 0)
        if (errno != EINTR) {
            ft_log_went_unheard = true;
            break;
        }
    errno = saved;
}

void ft_log_drain(void)
{
    int unread;

    for (int i = 0; i < 200 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0 &&
                    !isatty(STDERR_FILENO) && syscall(SYS_lseek, STDERR_FILENO, 0, SEEK_CUR) < 0;
         i++)
        ft_sleep(FT_MILLISECOND / 2);
}
