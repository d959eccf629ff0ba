#include "shim/flush/flush.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/log.h"
#include "shim/files/change.h"
#include "shim/files/children.h"
#include "shim/files/commit.h"
#include "shim/files/descriptors.h"
#include "shim/hdf5/netcdf.h"
#include "shim/python/tables.h"
#include "shim/signal/failure.h"
#include "shim/signal/handlers.h"

#define UNFLUSHED (FT_RECORD_UNFLUSHED_PAGE_BUFFER | FT_RECORD_UNFLUSHED_SWMR)

/* One round of flushes by ftshim. */
struct round {
    struct ft_hdf5 *library;
    int64_t before;
    uint32_t spared; /* record flags that exempt a file */
    uint32_t flags;  /* of the commits */
    bool healthy;    /* the job is, or may go on */
};

static _Atomic bool ended;
static pthread_mutex_t round_lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic bool under_way; /* the round has HDF5 to itself */
static _Thread_local bool fork_has_lock FT_STATIC_TLS;

/* HDF5 is never called with the lock held: a thread in HDF5 may be waiting for it. */
static int descriptor_by_name(const struct ft_hdf5 *library, const char *name)
{
    int found = -1;
    int matches = 0;
    ft_files_lock();
    FT_EACH_FILE (file)
        if (file->library == library && file->opened_as && strcmp(file->opened_as, name) == 0) {
            found = file->fd;
            matches += library->is_netcdf ? file->openings : 1;
        }
    ft_files_unlock();
    return matches == 1 ? found : -1;
}

/* The default driver's handle points to its descriptor. Others' point to a pointer, whose low half
 * is no descriptor of a protected file. */
static int descriptor_by_handle(const struct ft_hdf5 *library, ft_hid file)
{
    void *handle = NULL;

    if (library->spreads_files || library->H5Fget_vfd_handle(file, 0, &handle) < 0 || !handle)
        return -1;
    return *(int *)handle;
}

/* Only the core driver, whose handle is its memory, needs the name. */
static int descriptor_of(const struct ft_hdf5 *library, ft_hid file)
{
    int fd = descriptor_by_handle(library, file);
    char name[PATH_MAX];
    int named = ft_descriptors_file(fd) ? fd
                : library->H5Fget_name(file, name, sizeof name) > 0
                    ? descriptor_by_name(library, name)
                    : -1;

    /* An MPI-IO file could have been opened under the same name in another directory. */
    ft_files_lock();
    for (const struct ft_file *other = ft_files_first(); other && named != fd; other = other->next)
        if (other->mpi_handle)
            named = fd;
    ft_files_unlock();
    return named;
}

int ft_flush_locate(struct ft_hdf5 *library, ft_hid object, uint64_t *swmr_length)
{
    struct ft_hdf5_errors errors = ft_hdf5_set_errors_aside(library);
    ft_hid file = ft_hdf5_id(library, library->H5Iget_file_id(object));
    int fd = file < 0 ? -1 : descriptor_of(library, file);
    unsigned intent;

    *swmr_length = 0;
    if (fd >= 0 && library->H5Fget_intent(file, &intent) >= 0 && (intent & FT_H5F_ACC_SWMR_WRITE))
        library->H5Fget_filesize(file, swmr_length);
    if (file >= 0)
        library->H5Idec_ref(file);
    ft_hdf5_restore(library, errors);
    return fd;
}

int ft_flush_locate_classic(const struct ft_hdf5 *library, int id)
{
    char name[PATH_MAX];

    return ft_netcdf_name_of_writable(library, id, name) ? descriptor_by_name(library, name) : -1;
}

void ft_flush_commit(int fd, uint64_t writes_before, enum ft_author author, uint32_t flags)
{
    struct ft_file *file;

    ft_files_lock();
    file = ft_descriptors_file(fd);
    if (file && (file->last_write <= writes_before || !file->journal.written ||
                 pthread_equal(file->last_writer, pthread_self())))
        ft_commit_file(file, author, flags);
    ft_files_unlock();
}

static bool is_wanted(const struct ft_file *file, const struct round *round)
{
    return file->library == round->library && file->journal.current && !file->flushed &&
           (round->before == FT_FLUSH_REQUESTED ? file->requested
                                                : file->checked <= round->before) &&
           !(file->record.flags & round->spared);
}

static bool any_wanted(const struct round *round)
{
    bool any = false;

    ft_files_lock();
    for (const struct ft_file *file = ft_files_first(); file && !any; file = file->next)
        any = is_wanted(file, round);
    ft_files_unlock();
    return any;
}

/* A static HDF5 that lacks the call to ask with lacks the one that sets a page buffer too. */
static bool has_page_buffer(const struct ft_hdf5 *library, ft_hid file)
{
    size_t bytes = 1;
    unsigned shares[2];
    ft_hid access;

    if (!library->H5Pget_page_buffer_size)
        return false;
    access = library->H5Pclose ? ft_hdf5_id(library, library->H5Fget_access_plist(file)) : -1;
    if (access >= 0) {
        library->H5Pget_page_buffer_size(access, &bytes, &shares[0], &shares[1]);
        library->H5Pclose(access);
    }
    return bytes != 0;
}

/* Plain flushes corrupt a file with a page buffer, and bloat a SWMR file. */
static uint32_t hazards_of(const struct ft_hdf5 *library, ft_hid file, unsigned intent)
{
    return (has_page_buffer(library, file) ? FT_RECORD_UNFLUSHED_PAGE_BUFFER : 0) |
           (intent & FT_H5F_ACC_SWMR_WRITE ? FT_RECORD_UNFLUSHED_SWMR : 0);
}

/* Whether to flush FD's file now that it is known to have these HAZARDS. */
static bool take(const struct round *round, int fd, uint32_t hazards, bool for_good)
{
    struct ft_file *file;
    bool wanted;

    ft_files_lock();
    file = ft_descriptors_file(fd);
    if (file)
        ft_file_flag(file, hazards, FT_RECORD_UNFLUSHED_THREADS);
    if (file && hazards && round->healthy)
        ft_commit_forgo(file);
    wanted = file && is_wanted(file, round);
    if (wanted && for_good) {
        file->flushed = true;
        wanted = ft_commit_is_ours_alone(file, round->healthy) && ft_change_catch_up(file) == 0;
    }
    ft_files_unlock();
    return wanted;
}

static void flush_and_commit(const struct round *round, ft_hid object, int fd)
{
    uint64_t writes = ft_files_writes();

    if (round->library->H5Fflush(object, 0) >= 0)
        ft_flush_commit(fd, writes, FT_AUTHOR_FTSHIM, round->flags);
    else
        ft_log_debug("rank %d could not flush descriptor %d", ft_rank.number, fd);
}

static void flush_file(const struct round *round, ft_hid file)
{
    const struct ft_hdf5 *library = round->library;
    int fd = descriptor_of(library, file);
    unsigned intent = 0;

    if (take(round, fd, 0, false) && library->H5Fget_intent(file, &intent) >= 0 &&
        (intent & FT_H5F_ACC_RDWR) && take(round, fd, hazards_of(library, file, intent), true))
        flush_and_commit(round, file, fd);
}

/* A static HDF5 may lack the call that leads from an object to its file. The file is then known
 * only by its name, and cannot be asked whether a healthy job would bear a flush. */
static void flush_file_of(const struct round *round, ft_hid object)
{
    const struct ft_hdf5 *library = round->library;
    char name[PATH_MAX];

    if (library->H5Iget_file_id && library->H5Idec_ref) {
        ft_hid file = ft_hdf5_id(library, library->H5Iget_file_id(object));

        if (file >= 0) {
            flush_file(round, file);
            library->H5Idec_ref(file);
        }
    } else if (!round->healthy && library->H5Fget_name(object, name, sizeof name) > 0) {
        int fd = descriptor_by_name(library, name);

        if (take(round, fd, 0, true))
            flush_and_commit(round, object, fd);
    }
}

static void flush_through(const struct round *round, unsigned types)
{
    const struct ft_hdf5 *library = round->library;
    ft_hid *objects = NULL;
    ssize_t count = any_wanted(round) ? ft_hdf5_list(library, types, &objects) : 0;

    for (ssize_t i = 0; i < count; i++)
        if (types == FT_H5F_OBJ_FILE)
            flush_file(round, objects[i]);
        else if (any_wanted(round))
            flush_file_of(round, objects[i]);
    free(objects);
}

/* In define mode, nc_sync refuses and changes nothing. */
static void flush_classic(const struct round *round)
{
    const struct ft_hdf5 *library = round->library;

    for (int id = 0; (id = ft_netcdf_next(library, id, NULL));) {
        int fd = ft_flush_locate_classic(library, id);
        uint64_t writes = ft_files_writes();

        if (take(round, fd, 0, true) && library->nc_sync(id) == 0)
            ft_flush_commit(fd, writes, FT_AUTHOR_FTSHIM, round->flags);
    }
}

/* A periodic flush counts as of the wall clock's last multiple of the interval. The next ones of
 * all ranks then fall together, and delay the job once. */
static int64_t time_of(const struct round *round)
{
    int64_t interval = ft_rank.job->settings.flush_interval;
    bool is_periodic =
        round->before != FT_FLUSH_ALL && round->before != FT_FLUSH_REQUESTED && interval;
    int64_t now = ft_now();

    return now - (is_periodic ? ft_wall_time() % interval : 0);
}

static void flush_all(const void *argument)
{
    const struct round *round = argument;
    int64_t time = time_of(round);

    under_way = true;
    if (round->library->is_netcdf) {
        flush_classic(round);
    } else {
        flush_through(round, FT_H5F_OBJ_FILE);
        /* A file stays open, with no identifier of its own, while an object in it does. */
        flush_through(round, FT_H5F_OBJ_IN_FILE);
    }
    ft_files_lock();
    FT_EACH_FILE (file) {
        if (file->flushed || is_wanted(file, round))
            file->checked = time;
        if (file->library == round->library)
            file->flushed = file->requested = false;
    }
    ft_files_unlock();
    under_way = false;
}

static void run_round(const struct round *round)
{
    struct ft_hdf5_errors errors;

    if (!any_wanted(round))
        return;
    ft_thread_duty.is_flushing = true;
    if (round->library->is_netcdf) {
        flush_all(round);
    } else {
        errors = ft_hdf5_set_errors_aside(round->library);
        ft_hdf5_exclusively(round->library, flush_all, round);
        ft_hdf5_restore(round->library, errors);
    }
    ft_thread_duty.is_flushing = false;
}

bool ft_flush_is_due(struct ft_hdf5 *library, int64_t before)
{
    return !ended && library->usable && ft_rank.job->settings.commits == FT_COMMITS_ALL &&
           any_wanted(&(struct round){library, before, UNFLUSHED, 0, true});
}

void ft_flush_healthy(struct ft_hdf5 *library, int64_t before)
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
        run_round(&(struct round){library, before, UNFLUSHED, 0, true});
    pthread_mutex_unlock(&round_lock);
    pthread_setcancelstate(cancellation, NULL);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}

void ft_flush_forgo(const struct ft_hdf5 *library)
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
                     (ft_objects_next_symbol(FT_NETCDF_MARK) ? FT_RECORD_BUFFERED_DEFINITIONS : 0);

    ft_files_lock();
    FT_EACH_FILE (file)
        if (!(file->record.flags & FT_RECORD_CLASSIC))
            ft_file_flag(file, flags, FT_RECORD_BUFFERED_ROWS);
    ft_files_unlock();
}

void ft_flush_last(bool may_go_on)
{
    note_what_is_held_back();
    FT_EACH_HDF5 (library)
        if (library->usable && ft_rank.job->settings.commits == FT_COMMITS_ALL)
            run_round(&(struct round){library, FT_FLUSH_ALL,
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
