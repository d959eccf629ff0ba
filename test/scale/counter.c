/* Preloaded into guardians and commands. Counts their operations and bytes under $COUNTED, in the
 * two words of the file $COUNTS.  */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OPERATIONS, BYTES };

static _Atomic long *counts;
static const char *counted;
static bool is_counted[65536]; /* by descriptor */

#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        next ? next : (next = dlsym(RTLD_NEXT, #name));                                            \
    })

__attribute__((constructor)) static void start(void)
{
    int fd = NEXT(open)(getenv("COUNTS"), O_RDWR);

    counts = mmap(NULL, 2 * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    counted = getenv("COUNTED");
    close(fd);
}

static bool count(const char *path)
{
    bool is_inside = counted && strncmp(path, counted, strlen(counted)) == 0;

    if (is_inside)
        counts[OPERATIONS]++;
    return is_inside;
}

static int opened(const char *path, int fd)
{
    is_counted[fd < 0 ? 0 : fd] = count(path) && fd >= 0;
    return fd;
}

long syscall(long number, ...)
{
    va_list list;
    long words[6];
    long result;

    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    result = NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_openat)
        opened((const char *)words[1], (int)result);
    if (number == SYS_newfstatat || number == SYS_mkdirat || number == SYS_linkat ||
        number == SYS_renameat || number == SYS_unlinkat)
        count((const char *)words[1]);
    if ((number == SYS_pread64 || number == SYS_pwrite64) && result > 0 &&
        is_counted[(int)words[0]])
        counts[BYTES] += result;
    return result;
}

int open(const char *path, int flags, ...)
{
    va_list list;
    int mode;

    va_start(list, flags);
    mode = va_arg(list, int);
    va_end(list);
    return opened(path, NEXT(open)(path, flags, mode));
}

DIR *opendir(const char *path)
{
    DIR *listing = NEXT(opendir)(path);

    opened(path, listing ? dirfd(listing) : -1);
    return listing;
}

struct dirent *readdir(DIR *listing)
{
    struct dirent *entry = NEXT(readdir)(listing);

    if (entry && is_counted[dirfd(listing)])
        counts[BYTES] += entry->d_reclen;
    return entry;
}

#define COUNT(name, parameters, ...)                                                               \
    int name parameters                                                                            \
    {                                                                                              \
        count(path);                                                                               \
        return NEXT(name)(__VA_ARGS__);                                                            \
    }

/* clang-format off */
COUNT(access, (const char *path, int mode), path, mode)
COUNT(stat, (const char *path, struct stat *status), path, status)
COUNT(lstat, (const char *path, struct stat *status), path, status)
COUNT(unlink, (const char *path), path)
COUNT(mkdir, (const char *path, mode_t mode), path, mode)
COUNT(rmdir, (const char *path), path)
COUNT(rename, (const char *path, const char *to), path, to)
COUNT(utimensat, (int at, const char *path, const struct timespec times[2], int flags), at, path, times, flags)
COUNT(scandir, (const char *path, struct dirent ***names, int (*filter)(const struct dirent *),
                int (*compare)(const struct dirent **, const struct dirent **)), path, names, filter, compare)
/* clang-format on */
