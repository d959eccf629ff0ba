/* Verbs for waiting, working and dying. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "test/actor/actor.h"

static int *volatile nowhere;

/* Puts the process id in a file. */
VERB(mark)
{
    write_marker(arguments[0], getpid());
}

VERB(await)
{
    while (access(arguments[0], F_OK) != 0)
        usleep(2000);
}

/* For a rank that makes the marker and then waits in MPI, where it spins. */
VERB(await_spinning)
{
    struct timespec first, now;
    clockid_t clock;
    char pid[16] = "";
    FILE *marker;

    await(arguments);
    marker = fopen(arguments[0], "r");
    if (!fgets(pid, sizeof pid, marker) ||
        clock_getcpuclockid((pid_t)strtol(pid, NULL, 10), &clock) != 0)
        exit(95);
    fclose(marker);
    clock_gettime(clock, &first);
    do
        usleep(2000);
    while (clock_gettime(clock, &now) == 0 &&
           (now.tv_sec - first.tv_sec) * 1000000000 + now.tv_nsec - first.tv_nsec < 50000000);
}

/* Megabytes of small pages, which take the kernel a while to free. */
VERB(ballast)
{
    size_t size = (size_t)number(arguments[0]) << 20;

    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) == MAP_FAILED)
        exit(95);
}

/* Fails if the sleep is cut short. */
VERB(sleep_whole)
{
    long nanoseconds = (long)(strtod(arguments[0], NULL) * 1e9);

    if (nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL) !=
        0)
        exit(95);
}

VERB(idle)
{
    for (;;)
        pause();
}

VERB(compute)
{
    for (volatile double sum = 0;;)
        sum += 1;
}

VERB(allocate)
{
    static void *volatile blocks[64];

    for (size_t i = 0;; i++) {
        free(blocks[i % 64]);
        blocks[i % 64] = malloc(2000 + i * 7919 % 100000);
    }
}

VERB(hoard)
{
    for (;;) {
        volatile char *block = malloc(1 << 20);

        for (int i = 0; block && i < 1 << 20; i += 4096)
            block[i] = 1;
    }
}

VERB(segv)
{
    *nowhere = 1;
}

VERB(call_nowhere)
{
    ((void (*)(void))nowhere)();
}

/* Has a pool of threads do some work. */
VERB(openmp)
{
#pragma omp parallel num_threads(2)
    usleep(1000);
}

static void move_and_die(int signal)
{
    _exit(rename(getenv("FROM"), getenv("TO")) == 0 && unlink(getenv("GONE")) == 0 ? signal : 96);
}

/* A handler of SIGUSR2 renames $FROM to $TO, deletes $GONE, and exits. */
VERB(move_in_handler)
{
    signal(SIGUSR2, move_and_die);
    raise(SIGUSR2);
}

static long recurse(const volatile long *depth)
{
    volatile long frame[64] = {*depth + 1};

    return frame[0] < 0 ? 0 : recurse(frame) + frame[1];
}

VERB(overflow)
{
    exit((int)recurse(&(long){0}));
}

VERB(call_abort)
{
    abort();
}

VERB(raise_signal)
{
    raise((int)number(arguments[0]));
}

VERB(leave)
{
    exit((int)number(arguments[0]));
}

VERB(leave_at_once)
{
    _exit((int)number(arguments[0]));
}

VERB(replace)
{
    execlp(arguments[0], arguments[0], NULL);
}

VERB(shell)
{
    if (system(arguments[0]) != 0)
        exit(96);
}

VERB(change_directory)
{
    if (chdir(arguments[0]) != 0)
        exit(96);
}

VERB(move)
{
    if (rename(arguments[0], arguments[1]) != 0)
        exit(96);
}

VERB(erase)
{
    if (unlink(arguments[0]) != 0)
        exit(96);
}

const struct verb process_verbs[] = {
    {"mark", 1, mark},
    {"ballast", 1, ballast},
    {"await", 1, await},
    {"await-spinning", 1, await_spinning},
    {"sleep", 1, sleep_whole},
    {"idle", 0, idle},
    {"compute", 0, compute},
    {"allocate", 0, allocate},
    {"hoard", 0, hoard},
    {"segv", 0, segv},
    {"overflow", 0, overflow},
    {"call-nowhere", 0, call_nowhere},
    {"openmp", 0, openmp},
    {"move-in-handler", 0, move_in_handler},
    {"sigabrt", 0, call_abort},
    {"raise", 1, raise_signal},
    {"exit", 1, leave},
    {"_exit", 1, leave_at_once},
    {"exec", 1, replace},
    {"shell", 1, shell},
    {"chdir", 1, change_directory},
    {"rename", 2, move},
    {"unlink", 1, erase},
    {0},
};
