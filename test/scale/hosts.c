/* hosts BUILD WORK FAST COUNT: a job of that many hosts on loopback, each a real guardian in a UTS
 * namespace, with one rank that only speaks the protocol. It prints a line once all have started,
 * and reads one: `succeed`, `abort`, or `kill` for the guardians too and then `recover --local`. It
 * ends when all have. Its children get the preload $COUNTER. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/io.h"
#include "common/kernel.h"
#include "common/protocol.h"
#include "tools/support/values.h"

static struct shared {
    struct ft_job job;
    _Atomic uint32_t started, order;
} * shared;

static const char *build;

static void must(bool well)
{
    if (well)
        return;
    perror("hosts");
    kill(0, SIGKILL);
}

static pid_t start_guardian(const struct ft_job *job, int listener)
{
    int fd = fcntl(ft_kernel_memory_file("job"), F_DUPFD, 100);
    pid_t guardian;

    must(ft_io_write(fd, job, sizeof *job, 0) == 0);
    guardian = fork();
    if (guardian != 0)
        return guardian;
    dup2(listener, FT_GUARDIAN_LISTENER);
    dup2(fd, FT_GUARDIAN_JOB);
    dup2(STDERR_FILENO, FT_GUARDIAN_STDERR);
    must(execl(ft_format("%s/libexec/ftshim/ftshim-guardian", build), "ftshim-guardian", NULL) ==
         0);
    return -1;
}

static struct ft_slot *join(int rank, int *link, pid_t *guardian)
{
    static struct ft_job job;
    struct ft_hello hello = {.rank = rank, .slot_size = sizeof(struct ft_slot)};
    const char *host = ft_format("node%d", rank);
    int listener = fcntl(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), F_DUPFD, 100);
    int memory = ft_kernel_memory_file("slot");
    struct ft_welcome welcome;
    struct sockaddr_un name;
    socklen_t length = ft_guardian_address(&name, shared->job.run, host);
    pthread_mutexattr_t attributes;
    struct ft_slot *slot;

    job = shared->job;
    job.founder = rank;
    job.founder_pid = getpid();
    must(unshare(CLONE_NEWUTS) == 0 && sethostname(host, strlen(host)) == 0 &&
         bind(listener, (struct sockaddr *)&name, length) == 0 && listen(listener, 8) == 0 &&
         ftruncate(memory, (off_t)ft_slot_size(job.ranks)) == 0);
    *guardian = start_guardian(&job, listener);
    slot = mmap(NULL, ft_slot_size(job.ranks), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&slot->alive, &attributes);
    pthread_mutex_lock(&slot->alive);
    slot->sentinel = getpid();
    memcpy(hello.secret, job.secret, sizeof hello.secret);
    *link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    must(connect(*link, (struct sockaddr *)&name, length) == 0 &&
         ft_io_send(*link, &hello, sizeof hello, memory) > 0 &&
         recv(*link, &welcome, sizeof welcome, 0) > 0 && welcome.accepted);
    if (rank == 0) {
        shared->job.hub =
            (struct ft_hub_address){welcome.hub.port,
                                    1,
                                    {{.s6_addr32 = {0, 0, htonl(0xffff), htonl(INADDR_LOOPBACK)}}},
                                    "node0"};
        memcpy(shared->job.runs, welcome.runs, sizeof welcome.runs);
    }
    return slot;
}

static void await(struct ft_slot *slot, _Atomic uint32_t *flag)
{
    for (uint32_t bell = slot->bell; !*flag; bell = slot->bell)
        ft_futex_wait(&slot->bell, bell, 60 * FT_SECOND);
}

/* The file changes after the rescue, so that each host has more to tell as it ends. */
static void fail(struct ft_slot *slot, int rank, int link, const char *file)
{
    if (rank == shared->job.ranks - 1) {
        slot->failure.kind = FT_CAUSE_ABORT;
        slot->failure.rank = rank;
        slot->failure.ready = slot->failure.trace.ready = true;
        send(link, "", 1, 0);
    }
    await(slot, &slot->stop);
    slot->stack.ready = slot->drained = true;
    slot->stopped = slot->stop;
    send(link, "", 1, 0);
    await(slot, &slot->rescued);
    utimensat(AT_FDCWD, file, NULL, 0);
}

static void be_host(int rank, const char *file)
{
    pid_t guardian;
    int link;
    struct ft_slot *slot = join(rank, &link, &guardian);

    shared->started++;
    while (!shared->order)
        ft_futex_wait(&shared->order, 0, 60 * FT_SECOND);
    if (shared->order == 'a') {
        fail(slot, rank, link, file);
    } else if (shared->order == 's') {
        slot->phase = FT_PHASE_EXITING;
        send(link, "", 1, 0);
        await(slot, &slot->released);
    } else {
        kill(guardian, SIGSTOP);
        for (shared->started--; shared->started;)
            ft_sleep(FT_SECOND / 2);
        kill(guardian, SIGKILL);
        waitpid(guardian, NULL, 0);
        if (fork() == 0)
            execl(ft_format("%s/bin/ftshim", build), "ftshim", "recover", "--local", NULL);
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    struct ft_error error;
    char order[16] = "";

    must(argc == 5 && setpgid(0, 0) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    build = argv[1];
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared->job = (struct ft_job){
        .ranks = (int)strtol(argv[4], NULL, 10), .many_hosts = true, .started = ft_wall_time()};
    snprintf(shared->job.run, sizeof shared->job.run, "scale-%d", getpid());
    memset(shared->job.secret, 's', FT_SECRET_SIZE - 1);
    setenv("FTSHIM_FAST_PATH", argv[3], true);
    must(ft_settings_read(&shared->job.settings, NULL, argv[2], &error) == 0);
    setenv("LD_PRELOAD", getenv("COUNTER"), true);
    for (int rank = 0; rank < shared->job.ranks; rank++) {
        if (fork() == 0)
            be_host(rank, ft_format("%s/result.dat", argv[3]));
        while ((int)shared->started <= rank - (rank ? 8 : 0))
            ft_sleep(FT_MILLISECOND);
    }
    while ((int)shared->started < shared->job.ranks)
        ft_sleep(FT_MILLISECOND);
    must(puts("started") >= 0 && fflush(stdout) == 0 && fgets(order, sizeof order, stdin));
    shared->order = order[0];
    ft_futex_wake(&shared->order);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    return 0;
}
