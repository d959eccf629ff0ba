#include "shim/lifecycle/guardian.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/layout.h"
#include "common/sys.h"
#include "shim/core/rank.h"
#include "shim/files/headroom.h"
#include "shim/lookup/libc.h"

#define NOT_STARTED "the guardian did not start; run ftshim-guardian by hand to see why"

#ifndef FT_CHILD_SIGNAL
#define FT_CHILD_SIGNAL 0 /* QEMU's user mode makes no child that lacks SIGCHLD */
#endif

static char **environment_without_preload(void)
{
    size_t count = 0;
    char **kept;

    while (environ && environ[count])
        count++;
    kept = calloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; kept && from < count; from++)
        if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            kept[to++] = environ[from];
    return kept;
}

struct launch {
    char *program;
    char **environment;
    int listener;
    int job;
    int failure; /* an errno value */
};

/* A child that never calls exec and has no exit signal: the program's wait() and SIGCHLD handler
 * do not see it. The guardian is its child, and an orphan as soon as it has returned. */
static int launch_from_hidden_child(void *argument)
{
    struct launch *launch = argument;
    char *arguments[] = {launch->program, NULL};
    int listener = fcntl(launch->listener, F_DUPFD_CLOEXEC, FT_GUARDIAN_STDERR + 1);
    int job = fcntl(launch->job, F_DUPFD_CLOEXEC, FT_GUARDIAN_STDERR + 1);
    pid_t guardian;

    if (ft_sys_dup2(STDERR_FILENO, FT_GUARDIAN_STDERR) < 0)
        ft_sys_close(FT_GUARDIAN_STDERR);
    ft_sys_close(STDERR_FILENO);
    if (setsid() < 0 || ft_sys_dup2(listener, FT_GUARDIAN_LISTENER) < 0 ||
        ft_sys_dup2(job, FT_GUARDIAN_JOB) < 0)
        launch->failure = errno;
    else
        launch->failure =
            posix_spawn(&guardian, launch->program, NULL, NULL, arguments, launch->environment);
    return 0;
}

static void *run_hidden_child(void *argument)
{
    static _Alignas(16) char stack[65536];
    struct launch *launch = argument;
    pid_t child = clone(launch_from_hidden_child, stack + sizeof stack,
                        CLONE_VM | CLONE_VFORK | FT_CHILD_SIGNAL, launch);

    if (child < 0)
        launch->failure = errno;
    else
        waitpid(child, NULL, __WALL);
    return NULL;
}

/* Before glibc 2.25, clone spoils the ids that its caller's thread has cached, and raise() needs.
 */
static void launch_from_thread(struct launch *launch)
{
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    int failure;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    failure = FT_LIBC(pthread_create)(&thread, NULL, run_hidden_child, launch);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        launch->failure = failure;
    else
        pthread_join(thread, NULL);
}

static int spawn(int listener, struct ft_error *error)
{
    char program[PATH_MAX];
    struct launch launch = {.program = program, .listener = listener};

    if (ft_layout_find_from_library(program, FT_GUARDIAN, FT_LIBRARY, error) < 0)
        return -1;
    ft_rank.job->founder = ft_rank.number;
    ft_rank.job->founder_pid = getpid();
    launch.environment = environment_without_preload();
    launch.job = ft_kernel_memory_file("ftshim-job");
    if (!launch.environment || launch.job < 0 || listen(listener, SOMAXCONN) < 0 ||
        ft_io_write(launch.job, ft_rank.job, sizeof *ft_rank.job, 0) < 0)
        launch.failure = errno;
    else
        launch_from_thread(&launch);
    free(launch.environment);
    ft_io_close(&launch.job);
    return launch.failure ? ft_error_set(error, launch.failure, "cannot start %s", program) : 0;
}

/* Of a host's ranks, the one that can bind the name starts the guardian. */
static int connect_to_guardian(struct ft_error *error)
{
    struct sockaddr_un name;
    const struct sockaddr *address = (const struct sockaddr *)&name;
    socklen_t length = ft_guardian_address(&name, ft_rank.job->run, ft_rank.host);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int result = bind(listener, address, length) == 0 ? spawn(listener, error) : 0;
    struct ucred peer;

    ft_rank.guardian = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    for (int attempt = 0; result == 0 && connect(ft_rank.guardian, address, length) < 0;
         attempt++) {
        if ((errno != ECONNREFUSED && errno != EINTR) || attempt == 2000)
            result = ft_error_set(error, errno, "cannot reach the guardian");
        ft_sleep(FT_MILLISECOND); /* the founder is between bind and listen */
    }
    ft_io_close(&listener); /* only now, so that a guardian which has ended shows at once */
    if (result < 0)
        return -1;
    length = sizeof peer;
    if (getsockopt(ft_rank.guardian, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0 ||
        peer.uid != geteuid())
        return ft_error_set(error, 0, "another user has taken the guardian's socket");
    return 0;
}

static int create_slot(struct ft_error *error)
{
    size_t size = ft_slot_size(ft_rank.job->ranks);
    int fd = ft_kernel_memory_file("ftshim-slot");
    pthread_mutexattr_t attributes;

    if (size > ft_headroom_largest_file()) {
        ft_io_close(&fd);
        return ft_error_set(
            error, 0,
            "`ulimit -f` allows less than the %zu bytes that a rank shares with its guardian",
            size);
    }
    ft_rank.slot = fd < 0 || ft_sys_ftruncate(fd, (off_t)size) < 0
                       ? MAP_FAILED
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ft_rank.slot == MAP_FAILED) {
        ft_io_close(&fd);
        return ft_error_set(error, errno, "cannot share memory with the guardian");
    }
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&ft_rank.slot->alive, &attributes);
    return fd;
}

static int send_hello(int slot_fd, struct ft_error *error)
{
    struct ft_hello hello = {.rank = ft_rank.number, .slot_size = sizeof(struct ft_slot)};

    memcpy(hello.secret, ft_rank.job->secret, sizeof hello.secret);
    if (ft_io_send(ft_rank.guardian, &hello, sizeof hello, slot_fd) < 0)
        return ft_error_set(error, errno, NOT_STARTED);
    return 0;
}

static int receive_welcome(struct ft_error *error)
{
    struct pollfd guardian = {.fd = ft_rank.guardian, .events = POLLIN};
    struct ft_stopwatch watch = {0};
    struct ft_welcome welcome;
    ssize_t count;
    int disks;

    while (poll(&guardian, 1, 100) <= 0)
        if (ft_stopwatch_read(&watch) > FT_WAIT_START(ft_rank_timeout()))
            return ft_error_set(error, 0, "the guardian did not answer");
    count = ft_io_receive(ft_rank.guardian, &welcome, sizeof welcome, 0, &disks);
    ft_rank.disks = mmap(NULL, sizeof *ft_rank.disks, PROT_READ | PROT_WRITE, MAP_SHARED, disks, 0);
    ft_io_close(&disks);
    if (count != sizeof welcome || (welcome.accepted && ft_rank.disks == MAP_FAILED))
        return ft_error_set(error, 0, NOT_STARTED);
    if (!welcome.accepted) {
        *error = welcome.error;
        return FT_GUARDIAN_REFUSED;
    }
    memcpy(ft_rank.disks_path, welcome.disks_path, sizeof ft_rank.disks_path);
    if (ft_rank.number == 0) {
        ft_rank.job->hub = welcome.hub;
        memcpy(ft_rank.job->runs, welcome.runs, sizeof welcome.runs);
    }
    return 0;
}

int ft_guardian_attach(struct ft_error *error)
{
    int result = connect_to_guardian(error);
    int slot_fd = result < 0 ? -1 : create_slot(error);

    result = slot_fd < 0 || send_hello(slot_fd, error) < 0 ? -1 : receive_welcome(error);
    ft_io_close(&slot_fd);
    if (result < 0)
        ft_io_close(&ft_rank.guardian);
    return result;
}
