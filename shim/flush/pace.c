#include "shim/flush/pace.h"

#include <errno.h>

#include "common/io.h"
#include "common/kernel.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/flush/departure.h"
#include "shim/flush/periodic.h"
#include "shim/flush/unwind.h"
#include "shim/mpi/ledger.h"
#include "shim/parallel/commits.h"
#include "shim/parallel/identifiers.h"
#include "shim/signal/dispositions.h"
#include "shim/signal/handlers.h"

/* Asking costs about two of the smallest collectives, for each file. A longer step would be
 * cheaper, but slow to notice that the program's collectives have become rare. */
#define LONGEST_STEP 256
#define ASKS_IN_INTERVAL 8

/* A step may have this many more writes than twice what any has had, before it is doubted that the
 * ranks will gather at its end. */
#define USUAL_WRITES 8

#define SPARE_ROOM (UINT64_C(64) * 1024)
#define UNFLUSHED                                                                                  \
    (FT_RECORD_UNFLUSHED_THREADS | FT_RECORD_UNFLUSHED_APART | FT_RECORD_UNFLUSHED_ROOM)

enum { DUE, STEP };
enum { NOT_NOW, HINDRANCE, EDITS, NOT_EDITS };

static _Atomic int64_t affordable; /* from when on */

static struct ft_parallel *owner_of(ft_word comm)
{
    FT_EACH_PARALLEL (parallel)
        if (parallel->open.comm == comm)
            return parallel;
    return NULL;
}

/* Comparing the communicators themselves is an error where one is a session's. */
static bool has_members_of(ft_word comm, ft_word other)
{
    ft_word groups[2] = {0};
    int likeness = ft_abi.unequal;
    int inter = true;

    if (ft_mpi.Comm_test_inter(comm, &inter) == 0 && !inter &&
        ft_mpi.Comm_group(comm, &groups[0]) == 0 && ft_mpi.Comm_group(other, &groups[1]) == 0)
        ft_mpi.Group_compare(groups[0], groups[1], &likeness);
    for (size_t i = 0; i < FT_COUNT(groups); i++)
        if (groups[i])
            ft_mpi.Group_free(&groups[i]);
    return likeness != ft_abi.unequal;
}

static bool includes_members(const struct ft_parallel *parallel, ft_word comm)
{
    return has_members_of(comm, parallel->open.comm) ||
           (!ft_phase_has_left(ft_rank.slot->phase) && has_members_of(comm, ft_abi.world));
}

static bool covers(struct ft_parallel *parallel, ft_word comm)
{
    struct ft_pace *pace = &parallel->open.pace;
    size_t place = 0;

    if (pace->freed_comms != ft_rank.freed_comms)
        pace->learnt = 0;
    pace->freed_comms = ft_rank.freed_comms;
    for (; place < ft_min(pace->learnt, FT_COUNT(pace->known)); place++)
        if (pace->known[place].comm == comm)
            return pace->known[place].covers;
    place = pace->learnt++ % FT_COUNT(pace->known);
    pace->known[place].comm = comm;
    return pace->known[place].covers = includes_members(parallel, comm);
}

/* Whether this thread's collectives count towards the next flush. Every member must count the same
 * ones in the same order. Where MPI calls cannot overlap they do, whichever threads make them.
 * Elsewhere only the thread that opened the file counts, and not in an OpenMP region, where any
 * thread may be the one to make a call. */
static bool is_counted_here(const struct ft_parallel *parallel)
{
    const struct ft_opening *open = &parallel->open;

    return !open->calls_may_overlap ||
           (open->opener == ft_thread_current && !(open->region_depth && open->region_depth() > 0));
}

static int (*routine_region_depth)(void); /* or NULL */

static bool is_routine(const struct ft_routine *routine, ft_word comm)
{
    return routine->comm == ft_abi_handle(comm) && routine->thread == ft_thread_current &&
           routine->freed_comms == ft_rank.freed_comms &&
           !(routine_region_depth && routine_region_depth() > 0);
}

void ft_pace_before(ft_word comm, enum ft_gathering gathering)
{
    struct ft_parallel *owner;
    int saved;

    if (is_routine(ft_parallel_routine(), comm))
        return;
    owner = owner_of(ft_abi_handle(comm));
    saved = errno;

    if (owner) {
        owner->open.wrote_last = false;

        return;
    }
    /* Another rank may make this call on the thread that counts. */
    FT_EACH_PARALLEL (parallel)
        if (gathering != FT_PASSES && !is_counted_here(parallel) && ft_parallel_spans(parallel) &&
            !(parallel->shard.header.flags & FT_SHARD_UNORDERED)) {
            ft_files_lock();
            parallel->shard.header.flags |= FT_SHARD_UNORDERED;
            if (ft_shard_write_header(&parallel->shard) < 0 || ft_sys_fsync(parallel->shard.fd) < 0)
                ft_parallel_fault(parallel, FT_FAULT_JOURNAL_IO);
            ft_files_unlock();
        }
    errno = saved;
}

/* A quota shows only to one who tries, which can be done where the run's folder shares the disk. */
static bool has_room(const struct ft_parallel *parallel, ft_hid file)
{
    const struct ft_job *job = ft_rank.job;
    int data_fd = parallel->shard.data_fd;
    struct ft_error ignored;
    struct stat work, data;
    char path[PATH_MAX];
    struct statfs disk;
    size_t cached = 0;
    int failure = 0;
    int fd;

    ft_hdf5(parallel->open.library)->H5Fget_mdc_size(file, NULL, NULL, &cached, NULL);
    if (ft_sys_fstatfs(data_fd, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_bsize < cached + SPARE_ROOM)
        return false;
    if (ft_kernel_stat(AT_FDCWD, job->settings.work_dir, &work, 0) < 0 ||
        ft_sys_fstat(data_fd, &data) < 0 || work.st_dev != data.st_dev ||
        ft_path_format(path, &ignored, FT_FOLDER "/room-%d", FT_FOLDER_OF(job), ft_rank.number) < 0)
        return true;
    fd = ft_sys_open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    failure =
        fd < 0 ? errno
               : posix_fallocate(fd, 0, (off_t)ft_min(cached + SPARE_ROOM, parallel->shard.limit));
    ft_io_close(&fd);
    ft_sys_unlink(path);
    return failure != ENOSPC && failure != EDQUOT;
}

/* Only the program's own handlers wait. A flush that never ends must not keep SIGTERM out. */
static bool hold_handlers(sigset_t *earlier)
{
    struct sigaction action;
    sigset_t handled;

    sigemptyset(&handled);
    for (int signal = 1; signal < NSIG; signal++)
        if (ft_dispositions_change(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            !ft_handler_is_for_fault(signal))
            sigaddset(&handled, signal);
    pthread_sigmask(SIG_BLOCK, &handled, earlier);
    return ft_dispositions_bar_handlers();
}

static void note_hindrance(struct ft_parallel *parallel, uint32_t hindrance)
{
    ft_files_lock();
    if (parallel->open.file)
        ft_file_flag(parallel->open.file, hindrance, UNFLUSHED);
    ft_files_unlock();
}

/* Ranks that have not made the same changes would each write a share of different metadata. */
static void flush_if_all_can(struct ft_parallel *parallel, ft_hid file, uint64_t *numbers)
{
    numbers[EDITS] = parallel->open.edits;
    numbers[NOT_EDITS] = ~numbers[EDITS];
    if (!ft_agree(&parallel->tree, ft_parallel_topic(parallel, FT_TOPIC_ABLE), numbers))
        return;
    if (numbers[NOT_NOW] || numbers[EDITS] != ~numbers[NOT_EDITS]) {
        if (!numbers[NOT_NOW])
            note_hindrance(parallel, FT_RECORD_UNFLUSHED_APART);
        parallel->open.pace.next = parallel->open.pace.calls + 1;
        return;
    }
    note_hindrance(parallel, numbers[HINDRANCE]);
    parallel->open.pace.checked = ft_now();
    if (numbers[HINDRANCE])
        return;
    ft_commits_begin();
    parallel->open.flusher = ft_thread_current;
    ft_thread_duty.is_flushing = true;
    ft_commits_end(FT_AUTHOR_FTSHIM, ft_hdf5(parallel->open.library)->H5Fflush(file, 0) < 0);
    ft_thread_duty.is_flushing = false;
}

static void flush(struct ft_parallel *parallel)
{
    struct ft_library *library = parallel->open.library;
    uint64_t numbers[FT_MEETING_NUMBERS] = {0};
    struct ft_hdf5_errors errors = {0};
    ft_hid file = -1;
    sigset_t earlier;
    bool barred = hold_handlers(&earlier);
    bool enters =
        barred && !ft_rank.is_departing && !parallel->open.fenced && ft_unwind_here().outside_hdf5;

    numbers[NOT_NOW] = !enters;
    if (enters && !ft_periodic_has_hdf5_to_itself(library)) {
        numbers[HINDRANCE] = FT_RECORD_UNFLUSHED_THREADS;
        enters = false;
    }
    if (enters) {
        errors = ft_hdf5_set_errors_aside(library);
        file = ft_identifiers_of(parallel);
        numbers[NOT_NOW] = file < 0;
    }
    if (file >= 0 && parallel->tree.member == 0 && !has_room(parallel, file))
        numbers[HINDRANCE] = FT_RECORD_UNFLUSHED_ROOM;
    flush_if_all_can(parallel, file, numbers);
    if (file >= 0)
        ft_hdf5(library)->H5Idec_ref(file);
    if (enters)
        ft_hdf5_restore(library, errors);
    if (barred)
        ft_dispositions_admit_handlers();
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}

static void ask(struct ft_parallel *parallel, int64_t interval)
{
    uint64_t numbers[FT_MEETING_NUMBERS] = {0};
    struct ft_pace *pace = &parallel->open.pace;
    int64_t start = ft_now();
    int cancellation;

    if (parallel->tree.member == 0) {
        uint64_t each = (start - pace->asked) / pace->step + 1;

        numbers[DUE] = start - pace->checked >= interval && start >= affordable;
        numbers[STEP] =
            ft_min(ft_min(2 * pace->step, (uint64_t)LONGEST_STEP * ft_rank.parallel_files),
                   interval / ASKS_IN_INTERVAL / each + 1);
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (ft_meet(&parallel->tree, ft_parallel_topic(parallel, FT_TOPIC_DUE), numbers)) {
        pace->step = numbers[STEP];
        pace->next = pace->calls + pace->step;
        pace->asked = ft_now();
        if (numbers[DUE]) {
            flush(parallel);
            ft_periodic_charge(&affordable, pace->asked);
        }
    } else {
        pace->next = UINT64_MAX;
    }
    pthread_setcancelstate(cancellation, NULL);
}

static bool is_due(const struct ft_parallel *parallel)
{
    const struct ft_settings *settings = &ft_rank.job->settings;

    return parallel->open.pace.calls >= parallel->open.pace.next && settings->flush_interval &&
           settings->commits == FT_COMMITS_ALL;
}

static bool is_counted_on(struct ft_parallel *parallel, ft_word comm)
{
    return is_counted_here(parallel) && covers(parallel, comm);
}

/* Returns whether it counts for every file. */
static bool count_for_each(ft_word comm)
{
    bool counts_for_all = true;

    FT_EACH_PARALLEL (parallel) {
        struct ft_pace *pace = &parallel->open.pace;
        bool counts = is_counted_on(parallel, comm);

        ft_files_lock();
        ft_parallel_catch_up(parallel);
        if (counts) {
            ft_parallel_note_gatherings(parallel, 1);
            pace->most_writes = ft_max(pace->most_writes, pace->writes);
            pace->writes = 0;
            pace->calls++;
        }
        ft_files_unlock();
        counts_for_all &= counts;
    }
    return counts_for_all;
}

/* All members take their files in the same order. */
static struct ft_parallel *first_due(ft_word comm)
{
    struct ft_parallel *first = NULL;

    FT_EACH_PARALLEL (parallel)
        if (is_due(parallel) &&
            (!first || parallel->shard.header.epoch < first->shard.header.epoch) &&
            is_counted_on(parallel, comm))
            first = parallel;
    return first;
}

static void begin_routine(struct ft_routine *routine, ft_word comm)
{
    uint64_t calls = UINT32_MAX;

    routine_region_depth = NULL;
    FT_EACH_PARALLEL (parallel) {
        const struct ft_opening *open = &parallel->open;

        if (open->pace.next > open->pace.calls)
            calls = ft_min(calls, open->pace.next - open->pace.calls - 1);
        if (open->calls_may_overlap && open->region_depth)
            routine_region_depth = open->region_depth;
    }
    routine->thread = ft_thread_current;
    routine->freed_comms = ft_rank.freed_comms;
    routine->limit = routine->count + calls;
    routine->comm = comm;
}

static void note_own_collective(struct ft_parallel *owner, enum ft_gathering gathering)
{
    ft_files_lock();
    ft_parallel_catch_up(owner);
    owner->shard.header.counts.rounds++;
    if (gathering != FT_PASSES)
        ft_parallel_note_gatherings(owner, 1);
    ft_files_unlock();
}

void ft_pace_after(ft_word comm, enum ft_gathering gathering)
{
    struct ft_routine *routine = ft_parallel_routine();
    uint64_t count = atomic_load_explicit(&routine->count, memory_order_relaxed);
    struct ft_parallel *owner;
    bool counts_for_all;
    int saved;

    if (is_routine(routine, comm) && count < routine->limit) {
        atomic_store_explicit(&routine->count, count + (gathering != FT_PASSES),
                              memory_order_relaxed);
        return;
    }
    saved = errno;
    comm = ft_abi_handle(comm);
    owner = owner_of(comm);
    if (owner)
        note_own_collective(owner, gathering);
    if (owner || gathering == FT_PASSES)
        return;
    routine->comm = 0;
    counts_for_all = count_for_each(comm);
    for (struct ft_parallel *parallel; (parallel = first_due(comm));)
        ask(parallel, ft_rank.job->settings.flush_interval);
    if (counts_for_all)
        begin_routine(routine, comm);
    errno = saved;
}

void ft_pace_after_write(ft_word file)
{
    struct ft_parallel *parallel = ft_parallel_find(file);
    struct ft_pace *pace = parallel ? &parallel->open.pace : NULL;
    int saved = errno;

    if (!pace || !is_counted_here(parallel))
        return;
    ft_files_lock();
    ft_parallel_catch_up(parallel);
    ft_files_unlock();
    if (++pace->writes > 2 * pace->most_writes + USUAL_WRITES) {
        ft_parallel_routine()->comm = 0;
        pace->calls++;
        if (is_due(parallel))
            ask(parallel, ft_rank.job->settings.flush_interval);
    }
    errno = saved;
}

void ft_pace_watch(void)
{
    const struct ft_settings *settings = &ft_rank.job->settings;

    FT_EACH_PARALLEL (parallel) {
        const struct ft_pace *pace = &parallel->open.pace;

        if (parallel->open.file && settings->flush_interval &&
            settings->commits == FT_COMMITS_ALL &&
            ft_now() - (int64_t)ft_max(pace->asked, pace->checked) >
                2 * settings->flush_interval + FT_SECOND)
            ft_file_flag(parallel->open.file, FT_RECORD_UNFLUSHED_APART, 0);
    }
}
