/* Loaded into every process by test/unsteady/run. It holds up those that UNSTEADY names at random,
 * just before the calls by which other processes can tell how far they have got. */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

/* In microseconds. One call in RARELY gets the long delay. */
enum { SHORT_DELAY = 800, LONG_DELAY = 80000, RARELY = 150 };

/* After so many calls only one in SPARED is held up, so that long loops still end in time. */
enum { MANY_CALLS = 3000, SPARED = 20 };

static bool is_unsteady;

/* The clock's last digits will do, and need no lock. */
static uint64_t below(uint64_t limit)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint64_t)now.tv_nsec * 0x9e3779b97f4a7c15 >> 32) % limit;
}

static void hold_up(void)
{
    static _Atomic uint64_t calls;
    int saved = errno;
    long delay;

    if (!is_unsteady || (++calls > MANY_CALLS && below(SPARED)))
        return;
    delay = (long)below(below(RARELY) ? SHORT_DELAY : LONG_DELAY);
    nanosleep(&(struct timespec){.tv_nsec = 1000 * delay}, NULL);
    errno = saved;
}

/* Only every other rank is, by chance, so that they drift apart. */
__attribute__((constructor)) static void choose(void)
{
    const char *who = getenv("UNSTEADY");

    if (!who)
        return;
    if (strncmp(program_invocation_short_name, "ftshim-", strlen("ftshim-")) == 0)
        is_unsteady = strstr(who, "guardians");
    else if (getenv("PMI_RANK") || getenv("PMIX_RANK"))
        is_unsteady = strstr(who, "ranks") && below(2);
}

/* ftshim makes most of its system calls itself. */
static bool is_telling(long number)
{
    static const long telling[] = {SYS_openat,    SYS_close,    SYS_writev, SYS_fsync,
                                   SYS_renameat2, SYS_unlinkat, SYS_linkat, SYS_ftruncate,
                                   SYS_flock,     SYS_futex};

    for (size_t i = 0; i < sizeof telling / sizeof *telling; i++)
        if (number == telling[i])
            return true;
    return false;
}

/* Arguments are passed on as machine words, whatever their types. */
#define HOLD_UP(name, condition)                                                                   \
    long held_##name(long a, long b, long c, long d, long e, long f, long g) __asm__(#name);       \
    long held_##name(long a, long b, long c, long d, long e, long f, long g)                       \
    {                                                                                              \
        static long (*next)(long, long, long, long, long, long, long);                             \
                                                                                                   \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        if (condition)                                                                             \
            hold_up();                                                                             \
        return next(a, b, c, d, e, f, g);                                                          \
    }

HOLD_UP(syscall, is_telling(a))
HOLD_UP(rename, true)
HOLD_UP(unlink, true)
HOLD_UP(rmdir, true)
HOLD_UP(flock, true)
HOLD_UP(connect, true)
HOLD_UP(accept4, true)
HOLD_UP(send, true)
HOLD_UP(sendmsg, true)
HOLD_UP(eventfd_write, true)
HOLD_UP(pthread_create, true)
HOLD_UP(posix_spawn, true)
HOLD_UP(kill, true)
HOLD_UP(_exit, true)
