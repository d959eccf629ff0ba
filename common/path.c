#include "common/path.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/hash.h"

int ft_path_format(char *out, struct ft_error *error, const char *format, ...)
{
    va_list arguments;
    int length;

    va_start(arguments, format);
    length = vsnprintf(out, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return ft_error_set(error, ENAMETOOLONG, "cannot use %.200s...", out);
    return 0;
}

void ft_path_parent(char *out, const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        snprintf(out, PATH_MAX, ".");
    else
        snprintf(out, PATH_MAX, "%.*s", slash == path ? 1 : (int)(slash - path), path);
}

const char *ft_path_base(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

int ft_path_extend(char *out, const char *path, const char *insert, size_t tail,
                   struct ft_error *error)
{
    const char *base = ft_path_base(path);
    size_t length = strlen(base);
    size_t kept = length - (tail = tail < NAME_MAX / 4 ? tail : 0);
    char hash[10] = "";

    if (length + strlen(insert) > NAME_MAX) {
        snprintf(hash, sizeof hash, "~%08x", (uint32_t)XXH3_64bits(base, length));
        kept = NAME_MAX - strlen(hash) - strlen(insert) - tail;
        while (kept && (base[kept] & 0xc0) == 0x80) /* within a UTF-8 character */
            kept--;
    }
    return ft_path_format(out, error, "%.*s%s%s%s", (int)(base - path + kept), path, hash, insert,
                          base + length - tail);
}

const char *ft_path_below(const char *path, const char *directory)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);

    return strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

int ft_path_resolve(char *out, const char *path, struct ft_error *error)
{
    char parent[PATH_MAX];
    char resolved[PATH_MAX];
    const char *base = ft_path_base(path);

    if (realpath(path, out))
        return 0;
    ft_path_parent(parent, path);
    if (errno != ENOENT || strcmp(parent, path) == 0 || strcmp(base, "..") == 0)
        return ft_error_set(error, errno, "cannot use %s", path);
    if (ft_path_resolve(resolved, parent, error) < 0)
        return -1;
    if (!*base || strcmp(base, ".") == 0)
        return ft_path_format(out, error, "%s", resolved);
    return ft_path_format(out, error, "%s/%s", resolved[1] ? resolved : "", base);
}

char *ft_path_of_descriptor(char name[FT_DESCRIPTOR_PATH], int fd)
{
    snprintf(name, FT_DESCRIPTOR_PATH, "/proc/thread-self/fd/%d", fd);
    return name;
}

bool ft_path_behind_descriptor(char *out, int fd)
{
    char name[FT_DESCRIPTOR_PATH];
    ssize_t length = readlink(ft_path_of_descriptor(name, fd), out, PATH_MAX - 1);

    if (length <= 0)
        return false;
    out[length] = '\0';
    return out[0] == '/';
}

bool ft_list_next(const char **list, const char *separators, char *out)
{
    while (**list) {
        const char *start = *list;
        const char *end = start + strcspn(start, separators);

        *list = *end ? end + 1 : end;
        while (start < end && isspace((unsigned char)*start))
            start++;
        while (end > start && isspace((unsigned char)end[-1]))
            end--;
        if (end > start) {
            snprintf(out, PATH_MAX, "%.*s", (int)(end - start), start);
            return true;
        }
    }
    return false;
}
