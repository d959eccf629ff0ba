#include "shim/rescue/drain.h"

#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include "common/deadlines.h"
#include "common/sys.h"
#include "shim/core/rank.h"
#include "shim/core/threads.h"
#include "shim/files/descriptors.h"
#include "shim/lookup/libc.h"
#include "shim/lookup/objects.h"

/* glibc's list of streams, which it exports without a header. */
void _IO_list_lock(void);
void _IO_list_unlock(void);
void *_IO_iter_begin(void);
void *_IO_iter_end(void);
void *_IO_iter_next(void *place);
FILE *_IO_iter_file(void *place);

/* gfortran's own flush of all units misses those of NEWUNIT, and stops at one that is locked. */
enum { LOWEST_UNIT = -1000, HIGHEST_UNIT = 9999, MOST_STREAMS = 1024, MOST_WORKERS = 8 };
enum {
    FILE_STREAMS,
    OTHER_STREAMS,
    FIRST_UNIT,
    ALL_UNITS = FIRST_UNIT + HIGHEST_UNIT - LOWEST_UNIT + 1,
    TASKS
};

static struct ft_object runtimes[4];
static int runtime_count;
static _Atomic int next_task;
static _Atomic uint32_t finished;

static void flush_streams(bool of_files)
{
    FILE *streams[MOST_STREAMS];
    struct stat status;
    int count = 0;

    _IO_list_lock();
    for (void *place = _IO_iter_begin(); place != _IO_iter_end() && count < MOST_STREAMS;
         place = _IO_iter_next(place)) {
        FILE *stream = _IO_iter_file(place);
        int fd = fileno_unlocked(stream);

        if (__fpending(stream) && !ft_descriptors_file(fd) && ft_sys_fstat(fd, &status) == 0 &&
            S_ISREG(status.st_mode) == of_files && ftrylockfile(stream) == 0)
            streams[count++] = stream;
    }
    _IO_list_unlock();
    while (count--) {
        fflush_unlocked(streams[count]);
        funlockfile(streams[count]);
    }
}

/* UNIT is NULL for all. Those from -9 to -1 are internal ones, which have no stream. */
static void flush_unit(const int *unit)
{
    if (unit && *unit < 0 && *unit > -10)
        return;
    for (int i = 0; i < runtime_count; i++)
        ((void (*)(const int *))ft_object_symbol(&runtimes[i], "_gfortran_flush_i4"))(unit);
}

static void *work(void *unused)
{
    ft_thread_duty.is_sentinel = true;
    for (int task; (task = next_task++) < TASKS;)
        if (task < FIRST_UNIT)
            flush_streams(task == FILE_STREAMS);
        else
            flush_unit(task == ALL_UNITS ? NULL : &(int){task - FIRST_UNIT + LOWEST_UNIT});
    finished = true;
    ft_futex_wake(&finished);
    return unused;
}

/* It inherits the sentinel's blocked signals. */
static void start_thread(void *(*routine)(void *))
{
    pthread_t thread;

    if (FT_LIBC(pthread_create)(&thread, NULL, routine, NULL) == 0)
        pthread_detach(thread);
}

/* A worker that is stuck is left there, and another goes on with the rest. */
static void *supervise(void *unused)
{
    struct ft_slot *slot = ft_rank.slot;
    int workers = 0;

    ft_thread_duty.is_sentinel = true;
    for (uint32_t bell = slot->bell; !slot->drain; bell = slot->bell)
        ft_futex_wait(&slot->bell, bell, FT_SECOND);
    runtime_count = ft_objects_defining("_gfortran_flush_i4", runtimes, FT_COUNT(runtimes));
    for (int seen = 0;
         !finished && (seen != next_task || (seen < TASKS && workers < MOST_WORKERS));) {
        if (seen == next_task && ++workers)
            start_thread(work);
        seen = next_task;
        ft_futex_wait(&finished, false, FT_WAIT_STREAM);
    }
    slot->drained = true;
    return unused;
}

void ft_drain_prepare(void)
{
    static bool prepared;

    if (!prepared)
        start_thread(supervise);
    prepared = true;
}
