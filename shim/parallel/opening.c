#include "shim/parallel/opening.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/path.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "shim/files/headroom.h"
#include "shim/files/names.h"
#include "shim/files/track.h"
#include "shim/mpi/ledger.h"
#include "shim/parallel/earlier.h"
#include "shim/parallel/halt.h"
#include "shim/versions/shared_files.h"

/* What the members tell each other first. The last four are member 0's. A number and its complement
 * come back unchanged only if all have the same. */
enum { FAULT, OVERLAP, HOST, NOT_HOST, INODE, NOT_INODE, EPOCH, HOME, LENGTH, TIME };

/* A name may begin with that of a file system and a colon. If both readings exist, only MPI knows
 * which it has taken. */
static int open_named(const char *name)
{
    const char *colon = strchr(name, ':');
    int whole = ft_sys_open(name, O_RDONLY | O_NONBLOCK, 0);
    int rest = colon && !memchr(name, '/', colon - name)
                   ? ft_sys_open(colon + 1, O_RDONLY | O_NONBLOCK, 0)
                   : -1;

    if (whole < 0 || rest < 0)
        return whole < 0 ? rest : whole;
    ft_io_close(&whole);
    ft_io_close(&rest);
    return -1;
}

/* Returns NULL unless this opening is the file's only one. */
static struct ft_file *record(int data_fd, ft_word handle, struct ft_opener opener)
{
    int fd = fcntl(data_fd, F_DUPFD_CLOEXEC, 0);
    struct ft_file *file;

    ft_headroom_lift(&fd);
    ft_files_lock_to_open();
    ft_names_catch_up();
    file = fd < 0 ? NULL : ft_track_open(fd, opener);
    if (file && (file->openings > 1 || file->guest)) {
        if (file->stem)
            ft_record_mark(file->stem, FT_FAULT_SHARED);
        ft_track_closed(file, false);
        file = NULL;
    }
    if (file)
        file->mpi_handle = handle;
    else
        ft_io_close(&fd);
    ft_files_unlock();
    return file;
}

/* Its host may be the one that is lost. */
static void sync_record(const char *stem)
{
    static const char *const suffixes[] = {"record", "undo0"};
    struct ft_error ignored;
    char path[PATH_MAX];

    for (size_t i = 0; i < FT_COUNT(suffixes); i++) {
        int fd = ft_path_format(path, &ignored, "%s.%s", stem, suffixes[i]) < 0
                     ? -1
                     : ft_sys_open(path, O_RDONLY, 0);

        if (fd >= 0)
            ft_sys_fsync(fd);
        ft_io_close(&fd);
    }
    ft_io_sync_parent(stem, &ignored);
}

static void propose(uint64_t *numbers, int fd, const struct stat *status)
{

    struct ft_state *home = NULL;
    struct ft_error ignored;
    char path[PATH_MAX];

    ft_files_lock();
    if (ft_path_behind_descriptor(path, fd) && !ft_states_place(path).excluded)
        home = ft_states_home(ft_states_place(path), status, &ignored);
    ft_files_unlock();
    if (!home) {
        numbers[FAULT] = FT_FAULT_MPI_IO;
        return;
    }
    while (!numbers[EPOCH])
        ft_kernel_random(&numbers[EPOCH], sizeof *numbers);
    numbers[HOME] = ft_state_key(home);
    numbers[LENGTH] = ft_format_of_file(fd) ? status->st_size : 0;
    numbers[TIME] = ft_wall_time();
}

static bool confer(struct ft_parallel *parallel, uint64_t *numbers)
{
    const struct ft_library *library = parallel->open.library;
    const char *driver = getenv("HDF5_DRIVER");
    struct stat status = {0};

    if (ft_sys_fstat(parallel->shard.data_fd, &status) < 0 || !S_ISREG(status.st_mode))
        numbers[FAULT] = FT_FAULT_MPI_IO;
    else if (!library->usable)
        numbers[FAULT] = FT_FAULT_UNSEEN_LIBRARY;
    else if (library->spreads_files || ft_hdf5(library)->has_connector ||
             getenv("HDF5_VOL_CONNECTOR") || (driver && strstr(driver, "subfiling")))
        numbers[FAULT] = FT_FAULT_SPREAD;
    else if (parallel->tree.member == 0)
        propose(numbers, parallel->shard.data_fd, &status);
    numbers[OVERLAP] = ft_abi_calls_may_overlap();
    numbers[HOST] = XXH3_64bits(ft_rank.host, strlen(ft_rank.host));
    numbers[NOT_HOST] = ~numbers[HOST];
    numbers[INODE] = status.st_ino;
    numbers[NOT_INODE] = ~numbers[INODE];
    return ft_meet(&parallel->tree, FT_TOPIC_OPEN, numbers);
}

static bool begin_shard(struct ft_parallel *parallel, const uint64_t *numbers)
{
    struct ft_shard_header *header = &parallel->shard.header;
    bool spans = numbers[HOST] != ~numbers[NOT_HOST];
    struct ft_state *state;
    bool begun;

    ft_files_lock();
    *header = (struct ft_shard_header){
        .epoch = numbers[EPOCH],
        .commit = {.number = 1, .length = numbers[LENGTH], .time = (int64_t)numbers[TIME]},
        .first = 1,
        .touched = ft_wall_time(),
        .fault = numbers[LENGTH] ? FT_FAULT_NONE : FT_FAULT_UNCOMMITTED,
        .flags = spans ? FT_SHARD_SPANS : 0,
        .member = parallel->tree.member,
        .members = parallel->tree.members,
        .rank = ft_rank.number};
    memcpy(header->host, ft_rank.host, sizeof header->host);
    parallel->open.calls_may_overlap = numbers[OVERLAP];
    parallel->open.own_commit = header->fault ? (struct ft_commit){0} : header->commit;
    if (spans)
        ft_shared_disk_read_through(parallel->shard.data_fd);
    state = spans ? ft_states_spanning() : ft_states_with_key(numbers[HOME]);
    begun = state && ft_parallel_begin(parallel, state) == 0;
    ft_files_unlock();
    return begun;
}

/* Whether all could do their part. */
static bool all(struct ft_parallel *parallel, enum ft_topic topic, bool could)
{
    uint64_t numbers[FT_MEETING_NUMBERS] = {!could};

    return ft_agree(&parallel->tree, topic, numbers) && !numbers[0];
}

static void count_file(int change)
{
    ft_files_lock();
    ft_rank.parallel_files += change;
    ft_parallel_routine()->comm = 0;
    ft_rank.slot->open_files += change;
    if (ft_counting.keeper && ft_rank.parallel_files)
        ft_counting.keeper->attention |= FT_ATTENTION_PARALLEL;
    else if (ft_counting.keeper)
        ft_counting.keeper->attention &= ~FT_ATTENTION_PARALLEL;
    ft_files_unlock();
}

/* The shards come first, so that a record never lacks them, and nobody writes before it is there.
 * Returns what the file's record is to say if it has none yet. */
static enum ft_fault protect(struct ft_parallel *parallel, ft_word handle, struct ft_opener opener)
{
    uint64_t numbers[FT_MEETING_NUMBERS] = {0};
    struct ft_opening *open = &parallel->open;

    if (ft_rank.job->has_unprotected || !ft_tree_join(&parallel->tree, open->comm) ||
        !confer(parallel, numbers))
        return FT_FAULT_MPI_IO;
    if (!all(parallel, FT_TOPIC_OPENED,
             !numbers[FAULT] && numbers[INODE] == ~numbers[NOT_INODE] &&
                 begin_shard(parallel, numbers)))
        return numbers[FAULT] ? (enum ft_fault)numbers[FAULT] : FT_FAULT_MPI_IO;
    opener.fault = FT_FAULT_SHARDS;
    opener.state = parallel->state;
    opener.identity = numbers[EPOCH];
    opener.flags |= ft_parallel_spans(parallel) ? FT_RECORD_SPANS : 0;
    if (parallel->tree.member == 0)
        open->file = record(parallel->shard.data_fd, handle, opener);
    if (open->file && ft_parallel_spans(parallel))
        sync_record(open->file->stem);
    if (all(parallel, FT_TOPIC_RECORDED, parallel->tree.member || open->file)) {
        open->pace = (struct ft_pace){.next = 1, .step = 1, .asked = ft_now(), .checked = ft_now()};
        count_file(1);
        parallel->handle = handle;
    }
    return FT_FAULT_NONE;
}

void ft_opening_begin(ft_word comm, const char *name, ft_word handle, struct ft_library *library,
                      uint32_t flags)
{
    struct ft_opener opener = {
        .kind = FT_KIND_PARALLEL_HDF5, .flags = flags, .fault = FT_FAULT_UNSEEN_LIBRARY};
    struct ft_parallel *parallel = NULL;
    int fd = open_named(name);
    int member = -1;

    ft_headroom_lift(&fd);
    ft_files_lock();
    if (library) {
        opener.library_version = library->version;
        opener.flags |= library->spreads_files ? FT_RECORD_MAYBE_PART : 0;
        parallel = ft_parallel_take();
    }
    ft_files_unlock();
    if (parallel) {
        parallel->open =
            (struct ft_opening){.comm = ft_abi_handle(comm),
                                .library = library,
                                .opener = ft_thread_current,
                                .region_depth = ft_objects_next_symbol("omp_get_level")};
        parallel->shard.data_fd = fd;
        opener.fault = protect(parallel, handle, opener);
    }
    if (opener.fault && fd >= 0 && ft_mpi.Comm_rank(comm, &member) == 0 && member == 0)
        record(fd, handle, opener);
    ft_files_lock();
    if (!parallel)
        ft_io_close(&fd);
    else if (!parallel->handle)
        ft_parallel_release(parallel);
    ft_files_unlock();
}

/* PARALLEL may be NULL. */
static void record_close(ft_word handle, const struct ft_parallel *parallel, bool failed)
{
    ft_files_lock();
    FT_EACH_FILE (file)
        if (file->mpi_handle == handle) {
            int fd = file->fd;

            if (parallel && file->journal.current) /* a mirror goes by the numbers */
                file->journal.current->header.commit.number =
                    parallel->shard.header.commit.number + 1;
            if (failed)
                ft_file_fault(file, FT_FAULT_WRITE_FAILED);
            ft_track_closing(file);
            if (file->stem && (file->record.flags & FT_RECORD_SPANS))
                sync_record(file->stem);
            ft_track_closed(file, false);
            ft_io_close(&fd);
            break;
        }
    ft_files_unlock();
}

/* MPI libraries leave a closed file in their hosts' caches. The shards are kept until the record
 * says that it is closed. */
static void close_together(struct ft_parallel *parallel, bool failed)
{
    uint64_t numbers[FT_MEETING_NUMBERS] = {0};
    ft_word handle = parallel->handle;
    bool may_record = ft_halt_lock(parallel);

    ft_files_unlock();
    numbers[0] = failed || parallel->shard.header.fault == FT_FAULT_WRITE_FAILED ||
                 (ft_parallel_spans(parallel) && parallel->shard.header.counts.changes &&
                  ft_sys_fsync(parallel->shard.data_fd) < 0);
    ft_agree(&parallel->tree, ft_parallel_topic(parallel, FT_TOPIC_CLOSE), numbers);
    ft_parallel_revalidate(parallel);
    if (may_record && !numbers[0])
        ft_earlier_keep(parallel);
    parallel->open.file = NULL;
    if (may_record)
        record_close(handle, parallel, numbers[0]);
    all(parallel, FT_TOPIC_RECORDED, true);
    if (!may_record)
        return;
    count_file(-1);
    ft_files_lock();
    ft_parallel_release(parallel);
    ft_files_unlock();
}

int ft_opening_close(int (*next)(ft_word), ft_word address)
{
    ft_word handle =
        address && ft_rank.active && !ft_thread_duty.in_file_call ? *(ft_word *)address : 0;
    struct ft_parallel *parallel = handle ? ft_parallel_find(handle) : NULL;
    int result;
    int saved;

    if (!handle)
        return next(address);
    ft_thread_duty.in_file_call = true;
    result = next(address);
    saved = errno;
    ft_shared_files_closed(handle, result != 0);
    if (parallel)
        close_together(parallel, result != 0);
    else
        record_close(handle, NULL, result != 0);
    ft_thread_duty.in_file_call = false;
    errno = saved;
    return result;
}
