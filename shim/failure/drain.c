#include "shim/failure/drain.h"

#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include "common/deadlines.h"
#include "common/sys.h"
#include "shim/core/rank.h"
#include "shim/core/threads.h"
#include "shim/failure/gfortran.h"
#include "shim/files/descriptors.h"
#include "shim/lookup/libc.h"

/* glibc's list of streams, which it exports without a header. */
void _IO_list_lock(void);
void _IO_list_unlock(void);
void *_IO_iter_begin(void);
void *_IO_iter_end(void);
void *_IO_iter_next(void *place);
FILE *_IO_iter_file(void *place);

enum { MOST_DESCRIPTORS = 8192, MOST_STREAMS = 1024, MOST_WORKERS = 8 };

/* Each is a task of its own, so that a locked stream or unit holds up no other. */
enum {
    FILE_STREAMS,
    OTHER_STREAMS,
    FIRST_DESCRIPTOR,
    NUMBERED_UNITS = FIRST_DESCRIPTOR + MOST_DESCRIPTORS,
    TASKS
};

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

static void *work(void *unused)
{
    ft_thread_duty.is_sentinel = true;
    for (int task; (task = next_task++) < TASKS;)
        if (task < FIRST_DESCRIPTOR)
            flush_streams(task == FILE_STREAMS);
        else if (task < NUMBERED_UNITS)
            ft_gfortran_flush_descriptor(task - FIRST_DESCRIPTOR);
        else
            ft_gfortran_flush_numbered();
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
    ft_gfortran_find();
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
