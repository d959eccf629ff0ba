#include "shim/signal/written.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "common/hash.h"
#include "shim/core/rank.h"
#include "shim/core/threads.h"

static char log_path[128];
static const char *_Atomic fast_path; /* its directories, each after a newline */

/* Paths that were written before the log was known, each ending in a NUL. */
static char early[16384];
static _Atomic size_t early_length;

static size_t line_length(const char *text)
{
    size_t length = 0;

    while (text[length] && text[length] != '\n')
        length++;
    return length;
}

static bool is_on_fast_path(const char *path)
{
    for (const char *line = fast_path; *line; line += line_length(line + 1) + 1) {
        size_t length = line_length(line + 1);

        if (strnlen(path, length + 1) > length && memcmp(path, line + 1, length) == 0 &&
            (path[length] == '/' || length == 1))
            return true;
    }
    return false;
}

/* Most programs open the same few files again and again. */
static bool is_logged_already(const char *path)
{
    static _Atomic uint64_t recent[256];
    uint64_t hash = XXH3_64bits(path, strlen(path));

    return atomic_exchange(&recent[hash % FT_COUNT(recent)], hash) == hash;
}

/* Other processes append too, so the log stays well short of where that would raise SIGXFSZ. */
static bool has_room(int log, enum ft_file_event event)
{
    uint64_t limit = event == FT_LOGGED_WRITTEN ? FT_FILE_LOG_LIMIT : 2 * FT_FILE_LOG_LIMIT;
    struct rlimit size = {0};
    struct stat status;

    syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &size);
    return syscall(SYS_fstat, log, &status) == 0 && status.st_uid == syscall(SYS_geteuid) &&
           (uint64_t)status.st_size < limit &&
           (uint64_t)status.st_size + PATH_MAX < size.rlim_cur / 2;
}

void ft_written_log(enum ft_file_event event, const char *path)
{
    struct iovec entry[] = {{&(char){(char)event}, 1}, {(char *)path, strlen(path) + 1}};
    int saved = errno;
    int log = (int)syscall(SYS_openat, AT_FDCWD, log_path,
                           O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (log >= 0 && has_room(log, event))
        syscall(SYS_writev, log, entry, FT_COUNT(entry));
    if (log >= 0)
        syscall(SYS_close, log);
    errno = saved;
}

static void keep_for_later(const char *path)
{
    size_t size = strlen(path) + 1;
    size_t at = atomic_fetch_add(&early_length, size);

    if (at + size < sizeof early)
        memcpy(early + at, path, size);
}

static void note(const char *path)
{
    if (!fast_path)
        keep_for_later(path);
    else if (is_on_fast_path(path) && !is_logged_already(path))
        ft_written_log(FT_LOGGED_WRITTEN, path);
}

void ft_written_start(const char *setting)
{
    size_t length = line_length(setting);

    if (length >= sizeof log_path)
        return;
    memcpy(log_path, setting, length);
    log_path[length] = '\0';
    fast_path = setting + length;
    for (const char *path = early; *path; path += strlen(path) + 1)
        note(path);
}

/* What MPI opens for itself is not the program's, but for the files of MPI-IO. */
static bool is_worth_noting(void)
{
    bool is_in_mpi = ft_rank.initializing || ft_thread_current->is_helper ||
                     (ft_thread_current->position != FT_OUTSIDE && !ft_thread_duty.in_mpi_io);

    return !is_in_mpi && (fast_path || early_length < sizeof early);
}

static void note_descriptor(int fd)
{
    static const char folder[] = "/proc/thread-self/fd/";
    char name[sizeof folder + 12] = "";
    char *start = name + sizeof name - 1;
    char path[PATH_MAX];
    ssize_t length;

    do
        *--start = (char)('0' + fd % 10);
    while (fd /= 10);
    start -= sizeof folder - 1;
    memcpy(start, folder, sizeof folder - 1);
    length = readlink(start, path, sizeof path - 1);
    if (length <= 0 || path[0] != '/')
        return;
    path[length] = '\0';
    note(path);
}

void ft_written_note_open(int fd)
{
    int saved = errno;

    if (fd >= 0 && is_worth_noting())
        note_descriptor(fd);
    errno = saved;
}

void ft_written_note_rename(int directory, const char *name)
{
    int saved = errno;
    int fd = is_worth_noting()
                 ? (int)syscall(SYS_openat, directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                 : -1;

    if (fd >= 0) {
        note_descriptor(fd);
        syscall(SYS_close, fd);
    }
    errno = saved;
}
