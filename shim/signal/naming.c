#include "shim/signal/naming.h"

#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/sys.h"

#define DESCRIPTORS "/proc/thread-self/fd/"

char *ft_naming_put_number(char *out, uint64_t number, unsigned base)
{
    if (number >= base)
        out = ft_naming_put_number(out, number / base, base);
    *out++ = "0123456789abcdef"[number % base];
    *out = '\0';
    return out;
}

bool ft_naming_of_descriptor(char *path, int fd)
{
    char link[sizeof DESCRIPTORS + 12] = DESCRIPTORS;
    ssize_t length;

    ft_naming_put_number(link + strlen(DESCRIPTORS), (unsigned)fd, 10);
    length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return path[0] == '/';
}

void ft_naming_current(char *path)
{
    int saved = errno;

    if (syscall(SYS_getcwd, path, PATH_MAX) <= 0 || path[0] != '/')
        path[0] = '\0';
    errno = saved;
}

int ft_naming_reopen(int fd)
{
    char link[sizeof DESCRIPTORS + 12] = DESCRIPTORS;

    ft_naming_put_number(link + strlen(DESCRIPTORS), (unsigned)fd, 10);
    return ft_sys_open(link, O_RDONLY | O_NONBLOCK, 0);
}

/* NAME's first LENGTH bytes are the way to it. */
static bool resolve_folder(char *path, int directory, const char *name, size_t length,
                           const char *current)
{
    bool is_found;
    int folder;

    if (!length && directory == AT_FDCWD && *current) {
        memcpy(path, current, strlen(current) + 1);
        return true;
    }
    memcpy(path, name, length);
    path[length] = '\0';
    folder =
        (int)syscall(SYS_openat, directory, length ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    is_found = ft_naming_of_descriptor(path, folder);
    ft_sys_close(folder);
    return is_found;
}

bool ft_naming_resolve(char *path, int directory, const char *name, const char *current)
{
    size_t end = name ? strnlen(name, PATH_MAX - 1) : 0;
    size_t length;
    size_t base;

    while (end > 1 && name[end - 1] == '/')
        end--;
    for (base = end; base && name[base - 1] != '/';)
        base--;
    if (!end || !resolve_folder(path, directory, name, base, current) ||
        (length = strlen(path)) + end - base + 2 > PATH_MAX) {
        path[0] = '\0';
        return false;
    }
    if (length > 1)
        path[length++] = '/';
    memcpy(path + length, name + base, end - base);
    path[length + end - base] = '\0';
    return true;
}
