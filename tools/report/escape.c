#include "tools/report/escape.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "tools/support/values.h"

enum { ESCAPE_LENGTH = 4 };

/* The byte that TEXT begins with an escape for, or 0. Earlier reports also escaped control
 * characters. */
static int escaped_byte(const char *text)
{
    int byte;

    if (strncmp(text, "\\x", 2) != 0 || !isxdigit((unsigned char)text[2]) ||
        !isxdigit((unsigned char)text[3]))
        return 0;
    byte = (int)strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
    return byte < ' ' || byte == '\\' || byte >= 0x7f ? byte : 0;
}

static const char *keep(char *text)
{
    const char *kept = ft_text(text);

    free(text);
    return kept;
}

const char *ft_escape_path(const char *path)
{
    char *text = path ? ft_list_grow(NULL, 0, ESCAPE_LENGTH * strlen(path) + 1) : NULL;
    char *end = text;

    if (!text)
        return NULL;
    while (*path) {
        size_t length = escaped_byte(path) ? 0 : ft_text_character(path);

        end = length ? mempcpy(end, path, length)
                     : end + sprintf(end, "\\x%02x", (unsigned char)*path);
        path += length ? length : 1;
    }
    *end = '\0';
    return keep(text);
}

const char *ft_unescape_path(const char *text)
{
    char *path = ft_list_grow(NULL, 0, strlen(text) + 1);
    char *end = path;

    while (*text) {
        int byte = escaped_byte(text);

        *end++ = (char)(byte ? byte : *text);
        text += byte ? ESCAPE_LENGTH : 1;
    }
    *end = '\0';
    return keep(path);
}
