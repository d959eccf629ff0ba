/* Arithmetic, clocks and assertions for every part. All of it is safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* Defines the string NAME as the content of a file. The Makefile must know that it is used. */
#define FT_EMBED(name, path)                                                                       \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern __attribute__((visibility("hidden"))) const char name[]

/* For qsort: negative, 0 or positive as A is below, equal to or above B. */
#define FT_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define FT_MILLISECOND INT64_C(1000000)
#define FT_SECOND INT64_C(1000000000)
#define FT_MEBIBYTE (UINT64_C(1) << 20)

static inline uint64_t ft_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t ft_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Of more than 8 bytes, it gives the lower ones. */
static inline uint64_t ft_little_endian(const uint8_t *bytes, size_t count)
{
    uint64_t value = 0;

    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

static inline int64_t ft_nanoseconds(struct timespec time)
{
    return time.tv_sec * FT_SECOND + time.tv_nsec;
}

static inline struct timespec ft_timespec(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / FT_SECOND, nanoseconds % FT_SECOND};
}

/* Nanoseconds on a clock that never steps: for deadlines. */
static inline int64_t ft_now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return ft_nanoseconds(time);
}

/* Nanoseconds since 1970: for what is stored or shown. */
static inline int64_t ft_wall_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    return ft_nanoseconds(time);
}

static inline void ft_sleep(int64_t nanoseconds)
{
    struct timespec time = ft_timespec(nanoseconds);

    nanosleep(&time, NULL);
}

/* Counts only time that its reader was there to see, so a suspended job uses up no timeout. */
struct ft_stopwatch {
    int64_t last;
    int64_t elapsed;
};

/* Starts a zeroed stopwatch, or advances a running one. Read it at least once a second. */
static inline int64_t ft_stopwatch_read(struct ft_stopwatch *watch)
{
    int64_t now = ft_now();

    if (watch->last)
        watch->elapsed += (int64_t)ft_min(now - watch->last, FT_SECOND);
    watch->last = now;
    return watch->elapsed;
}

/* An invariant is checked only in test builds. NAME says where it is written down. */
#ifdef FT_TEST_BUILD
#define FT_INVARIANT(name, truth)                                                                  \
    ((truth) ? (void)0 : ft_invariant_broken("ftshim: broken: " name "\n"))
#else
#define FT_INVARIANT(name, truth) ((void)sizeof(truth))
#endif

static inline void ft_invariant_broken(const char *line)
{
    syscall(SYS_write, STDERR_FILENO, line, __builtin_strlen(line));
    __builtin_trap();
}
