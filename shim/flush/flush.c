#include "shim/flush/flush.h"

#include <errno.h>

#include "common/deadlines.h"
#include "shim/files/children.h"
#include "shim/files/commit.h"
#include "shim/python/tables.h"
#include "shim/signal/failure.h"
#include "shim/signal/handlers.h"

#define NETCDF_4_MARK "nc_inq_libvers"
#define UNFLUSHED (FT_RECORD_UNFLUSHED_PAGE_BUFFER | FT_RECORD_UNFLUSHED_SWMR)

static _Atomic bool ended;
static pthread_mutex_t round_lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic bool under_way; /* the round has HDF5 to itself */
static _Thread_local bool fork_has_lock FT_STATIC_TLS;

/* A periodic flush counts as of the wall clock's last multiple of the interval. The next ones of
 * all ranks then fall together, and delay the job once. */
static int64_t time_of(const struct ft_flushing *round)
{
    int64_t interval = ft_rank.job->settings.flush_interval;
    bool is_periodic =
        round->before != FT_FLUSH_ALL && round->before != FT_FLUSH_REQUESTED && interval;
    int64_t now = ft_now();

    return now - (is_periodic ? ft_wall_time() % interval : 0);
}

static void flush_all(const void *argument)
{
    const struct ft_flushing *round = argument;
    int64_t time = time_of(round);

    under_way = true;
    round->library->format->flush(round);
    ft_flushing_end(round, time);
    under_way = false;
}

static void run_round(const struct ft_flushing *round)
{
    const struct ft_library_format *format = round->library->format;

    if (!ft_flushing_wants_any(round))
        return;
    ft_thread_duty.is_flushing = true;
    if (format->exclusively)
        format->exclusively(round->library, flush_all, round);
    else
        flush_all(round);
    ft_thread_duty.is_flushing = false;
}

bool ft_flush_is_due(struct ft_library *library, int64_t before)
{
    return !ended && library->usable && ft_rank.job->settings.commits == FT_COMMITS_ALL &&
           ft_flushing_wants_any(&(struct ft_flushing){library, before, UNFLUSHED, 0, true});
}

void ft_flush_healthy(struct ft_library *library, int64_t before)
{
    sigset_t blocked;
    sigset_t earlier;
    int cancellation;

    /* On one of the program's threads, nothing of the program's may cut in. */
    sigfillset(&blocked);
    for (int signal = 1; signal < NSIG; signal++)
        if (ft_handler_is_for_fault(signal))
            sigdelset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &earlier);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&round_lock);
    if (ft_flush_is_due(library, before))
        run_round(&(struct ft_flushing){library, before, UNFLUSHED, 0, true});
    pthread_mutex_unlock(&round_lock);
    pthread_setcancelstate(cancellation, NULL);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}

void ft_flush_forgo(const struct ft_library *library)
{
    ft_files_lock();
    FT_EACH_FILE (file)
        if (file->library == library) {
            ft_file_flag(file, FT_RECORD_UNFLUSHED_THREADS, 0);
            ft_commit_forgo(file);
            file->checked = ft_now();
        }
    ft_files_unlock();
}

/* Nothing tells which library above HDF5 a file is of, so all of the rank's get the same flags. */
static void note_what_is_held_back(void)
{
    uint32_t flags = (ft_tables_may_hold_rows() ? FT_RECORD_BUFFERED_ROWS : 0) |
                     (ft_objects_next_symbol(NETCDF_4_MARK) ? FT_RECORD_BUFFERED_DEFINITIONS : 0);

    ft_files_lock();
    FT_EACH_FILE (file)
        if (file->format->has_libraries_above)
            ft_file_flag(file, flags, FT_RECORD_BUFFERED_ROWS);
    ft_files_unlock();
}

void ft_flush_last(bool may_go_on)
{
    note_what_is_held_back();
    FT_EACH_LIBRARY(library)
    if (library->usable && ft_rank.job->settings.commits == FT_COMMITS_ALL)
        run_round(&(struct ft_flushing){library, FT_FLUSH_ALL,
                                        may_go_on ? FT_RECORD_UNFLUSHED_PAGE_BUFFER : 0,
                                        FT_COMMIT_FINAL, may_go_on});
}

void ft_flush_before_fork(void)
{
    struct ft_stopwatch waited = {0};
    int saved = errno;

    if (!ft_rank.active)
        return;
    while (!(fork_has_lock = pthread_mutex_trylock(&round_lock) == 0) && !ft_failure_declared() &&
           !ft_thread_duty.is_flushing && (under_way || ft_stopwatch_read(&waited) < FT_WAIT_FORK))
        ft_sleep(FT_MILLISECOND / 10);
    ft_files_lock();
    FT_EACH_FILE (file)
        file->inherited = true;
    if (ft_files_first())
        ft_children_before_fork();
    errno = saved;
}

void ft_flush_after_fork(void)
{
    if (!ft_rank.active)
        return;
    ft_children_after_fork();
    ft_files_unlock();
    if (fork_has_lock)
        pthread_mutex_unlock(&round_lock);
}

void ft_flush_end_periodic(void)
{
    ended = true;
    if (ft_failure_declared())
        return; /* the holder of the lock may have been stopped for good */
    pthread_mutex_lock(&round_lock);
    pthread_mutex_unlock(&round_lock);
}
