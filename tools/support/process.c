#include "tools/support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "common/base.h"
#include "common/io.h"
#include "common/path.h"
#include "tools/support/values.h"

enum {
    STATE = 3,
    FLAGS = 9,
    MINOR_FAULTS = 10,
    MAJOR_FAULTS = 12,
    USER_TIME = 14,
    SYSTEM_TIME = 15,
    THREADS = 20,
    BIRTH = 22,
    PENDING = 31
};

struct status {
    char text[1024];
    const char *fields[PENDING + 1];
};

static bool read_status(struct status *status, const char *path)
{
    const char *at = ft_io_read_text(path, status->text, sizeof status->text)
                         ? strrchr(status->text, ')')
                         : NULL;

    for (int field = STATE; at && field <= PENDING; field++)
        if ((at = strchr(at, ' ')))
            status->fields[field] = ++at;
    return at;
}

struct ft_thread_use ft_process_main_thread(pid_t pid)
{
    struct status status;
    const char *const *fields = status.fields;
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, pid);
    if (!read_status(&status, path))
        return (struct ft_thread_use){0};
    return (struct ft_thread_use){
        .is_runnable = *fields[STATE] == 'R',
        .is_asleep = *fields[STATE] == 'S',
        .faults = strtoll(fields[MINOR_FAULTS], NULL, 10) + strtoll(fields[MAJOR_FAULTS], NULL, 10),
        .time = strtoll(fields[USER_TIME], NULL, 10) + strtoll(fields[SYSTEM_TIME], NULL, 10)};
}

bool ft_process_is_traced(pid_t pid)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return ft_io_read_number(path, "TracerPid:") > 0;
}

struct ft_process ft_process_examine(pid_t pid)
{
    enum { EXITING = 0x4, SIGNALED = 0x400 };
    struct status status;
    const char *const *fields = status.fields;
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    if (!read_status(&status, path))
        return (struct ft_process){0};
    return (struct ft_process){.alive = !(strtoul(fields[FLAGS], NULL, 10) & EXITING) ||
                                        strtol(fields[THREADS], NULL, 10) > 1,
                               .doomed =
                                   (strtoul(fields[FLAGS], NULL, 10) & (EXITING | SIGNALED)) ||
                                   (strtoul(fields[PENDING], NULL, 10) & 1UL << (SIGKILL - 1)),
                               .suspended = strchr("Tt", *fields[STATE]),
                               .birth = strtoll(fields[BIRTH], NULL, 10)};
}

int64_t ft_process_started(struct ft_process process)
{
    struct timespec up;

    clock_gettime(CLOCK_BOOTTIME, &up);
    return ft_wall_time() -
           (process.birth ? ft_nanoseconds(up) - process.birth * (FT_SECOND / sysconf(_SC_CLK_TCK))
                          : 0);
}

static int64_t traffic_in(const char *path)
{
    int64_t read = ft_io_read_number(path, "rchar:");

    return read < 0 ? -1 : read + ft_io_read_number(path, "wchar:");
}

int64_t ft_process_traffic(pid_t pid, pid_t except)
{
    char process[64];
    char thread[64];
    int64_t excepted;
    int64_t all;

    snprintf(process, sizeof process, "/proc/%d/io", pid);
    snprintf(thread, sizeof thread, "/proc/%d/task/%d/io", pid, except);
    excepted = traffic_in(thread);
    all = traffic_in(process);
    return all >= 0 && excepted >= 0 && excepted == traffic_in(thread) ? all - excepted : -1;
}

int ft_process_installed(char *path, enum ft_part part, struct ft_error *error)
{
    char folder[PATH_MAX];

    if (!realpath("/proc/self/exe", path))
        return ft_error_set(error, errno, "cannot find where ftshim is installed");
    ft_path_parent(folder, path);
    return ft_layout_find(path, part,
                          access(ft_format("%s/ftshim-guardian", folder), F_OK) == 0 ? FT_GUARDIAN
                                                                                     : FT_COMMAND,
                          folder, error);
}

static void redirect(posix_spawn_file_actions_t *actions, int from, int to)
{
    if (from < 0)
        posix_spawn_file_actions_addopen(actions, to, "/dev/null", O_RDWR, 0);
    else
        posix_spawn_file_actions_adddup2(actions, from, to);
}

pid_t ft_process_spawn(const struct ft_spawn *spawn, struct ft_error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    pid_t child;
    int failure;

    posix_spawn_file_actions_init(&actions);
    redirect(&actions, spawn->input, STDIN_FILENO);
    redirect(&actions, spawn->output, STDOUT_FILENO);
    if (spawn->quiet)
        redirect(&actions, -1, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETSIGMASK);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    for (int signal = 1; signal <= SIGSYS; signal++) /* an older glibc fails over a full set */
        if (signal != SIGKILL && signal != SIGSTOP)
            sigaddset(&signals, signal);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    failure = posix_spawn(&child, spawn->arguments[0], &actions, &attributes, spawn->arguments,
                          spawn->environment ? spawn->environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? ft_error_set(error, failure, "cannot run %s", spawn->arguments[0]) : child;
}

int ft_process_await(pid_t child, int64_t timeout, void (*tick)(void))
{
    struct ft_stopwatch watch = {0};
    int status = -1;

    while (waitpid(child, &status, WNOHANG) == 0) {
        if (ft_stopwatch_read(&watch) > timeout) {
            kill(-child, SIGKILL);
            waitpid(child, NULL, 0);
            return -1;
        }
        if (tick)
            tick();
        ft_sleep((int64_t)ft_min(20 * FT_MILLISECOND, FT_MILLISECOND + watch.elapsed / 20));
    }
    return status;
}
