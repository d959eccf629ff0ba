#include "shim/parallel/writing.h"

#include <errno.h>
#include <string.h>

#include "common/deadlines.h"
#include "shim/files/acts.h"
#include "shim/mpi/abi.h"
#include "shim/mpi/layout.h"
#include "shim/parallel/halt.h"
#include "shim/parallel/recreating.h"
#include "shim/versions/shared_files.h"

#define REFUSED 15 /* an error class in every ABI */

static struct ft_parallel *enter(ft_word file)
{
    struct ft_parallel *parallel =
        ft_rank.parallel_files && !ft_thread_duty.in_file_call ? ft_parallel_find(file) : NULL;

    ft_thread_duty.in_file_call |= parallel != NULL;
    return parallel;
}

static int leave(int result, int saved)
{
    ft_thread_duty.in_file_call = false;
    errno = saved;
    return result;
}

/* A rescue in place must be able to tell the job's writes from anyone else's. */
static void stamp(struct ft_parallel *parallel, bool writing)
{
    struct ft_shard_header *header = &parallel->shard.header;

    ft_parallel_catch_up(parallel);
    header->writing = writing;
    header->touched = ft_wall_time();
    ft_shard_write_header(&parallel->shard);
}

/* On success it holds the lock, until the old bytes have been secured. */
static bool begin_change(struct ft_parallel *parallel)
{
    struct ft_shard_header *header = &parallel->shard.header;

    if (!ft_halt_lock(parallel)) {
        ft_files_unlock();
        return false;
    }
    ft_parallel_catch_up(parallel);
    if (!parallel->open.written)
        ft_parallel_revalidate(parallel);
    parallel->open.written = parallel->open.wrote_last = true;
    if (parallel->open.file)
        ft_acts_note_change(parallel->open.file, false);
    header->counts.changes++;
    header->counts.frees = parallel->open.frees;
    *(ft_thread_duty.is_flushing ? &ft_rank.slot->own_writes : &ft_rank.slot->writes) += 1;
    return true;
}

static void secure(struct ft_parallel *parallel, enum ft_fault before)
{
    stamp(parallel, true);
    if (ft_shard_secure(&parallel->shard) < 0 && !before)
        ft_parallel_warn(parallel);
    ft_parallel_settle(parallel);
    ft_files_unlock();
}

static void end_change(struct ft_parallel *parallel, bool failed, bool collective)
{
    struct ft_shard_header *header = &parallel->shard.header;

    ft_files_lock();
    *(ft_thread_duty.is_flushing ? &ft_rank.slot->own_writes : &ft_rank.slot->writes) += 1;
    header->counts.collective_writes += collective;
    header->flags |= collective ? 0 : FT_SHARD_UNMET;
    parallel->open.wrote_last = !collective;
    parallel->open.logical_time += collective && ft_parallel_spans(parallel);
    if (failed)
        ft_parallel_fault(parallel, FT_FAULT_WRITE_FAILED);
    stamp(parallel, false);
    ft_files_unlock();
}

static void save_cells(struct ft_cells cells, void *context)
{
    struct ft_parallel *parallel = context;

    ft_shard_save(&parallel->shard, cells, parallel->open.logical_time, NULL);
}

static void save(struct ft_parallel *parallel, const struct ft_write *write)
{
    struct ft_shard_writer *shard = &parallel->shard;
    struct ft_layout_walk walk = {(int64_t)write->offset, 0, shard->kept, save_cells, parallel};
    int64_t size = 0;

    if (write->count <= 0 || parallel->open.lowest >= shard->kept ||
        ft_mpi.Type_size_x(write->type, &size) != 0 || size <= 0)
        return;
    walk.bytes = size *= write->count;
    if (!parallel->open.has_view)
        ft_shard_save(shard,
                      (struct ft_cells){parallel->open.lowest + write->offset, size, size, 1},
                      parallel->open.logical_time,
                      ft_parallel_spans(parallel) && ft_abi_handle(write->type) == ft_abi.byte
                          ? (const void *)write->buffer
                          : NULL);
    else if (parallel->open.view.type ? !ft_layout_walk_view(parallel->open.view, &walk)
                                      : !ft_layout_walk(write->file, &walk))
        ft_shard_drop(shard, FT_FAULT_DATATYPE);
}

/* Open MPI shows a full disk only in the count. */
static bool is_whole(const struct ft_write *write, int result)
{
    int64_t size = 0;
    int count = 0;

    if (result != 0 || write->status == ft_abi.status_ignore || write->count > INT_MAX)
        return result == 0;
    return (ft_mpi.Get_count(write->status, write->type, &count) == 0 && count == write->count) ||
           (ft_mpi.Type_size_x(write->type, &size) == 0 && !size);
}

/* HDF5 does not survive a failed flush, so one of ftshim's waits for room. The call stays the one
 * that HDF5 made: an independent write in place of a collective one may need locks that the file
 * system does not have. */
static int write_patiently(int (*next)(ft_word, ft_word, ft_word, ft_word, ft_word, ft_word),
                           struct ft_parallel *parallel, const struct ft_write *write)
{
    enum { FAILED, OUT_OF_TIME };
    struct ft_stopwatch watch = {0};

    for (;; ft_sleep(10 * FT_MILLISECOND)) {
        int result = next(write->file, write->offset, write->buffer, write->count, write->type,
                          write->status);
        uint64_t numbers[FT_MEETING_NUMBERS] = {
            [FAILED] = !is_whole(write, result),
            [OUT_OF_TIME] = ft_stopwatch_read(&watch) > FT_WAIT_FLUSH_ROOM(ft_rank_timeout())};

        if (write->collective &&
            !ft_agree(&parallel->tree, ft_parallel_topic(parallel, FT_TOPIC_WRITTEN), numbers))
            return result;
        if (!numbers[FAILED] || numbers[OUT_OF_TIME])
            return result;
    }
}

int ft_writing_write(int (*next)(ft_word, ft_word, ft_word, ft_word, ft_word, ft_word),
                     const struct ft_write *write)
{
    struct ft_parallel *parallel = enter(write->file);
    int saved = errno;
    int result;

    if (parallel) {
        enum ft_fault fault = parallel->shard.header.fault;

        if (!begin_change(parallel))
            return leave(REFUSED, EROFS);
        save(parallel, write);
        secure(parallel, fault);
        errno = saved;
    }
    result = parallel && ft_thread_duty.is_flushing
                 ? write_patiently(next, parallel, write)
                 : next(write->file, write->offset, write->buffer, write->count, write->type,
                        write->status);
    if (!parallel)
        return ft_shared_files_wrote(write->file, result);
    saved = errno;
    end_change(parallel, !is_whole(write, result), write->collective);
    if (write->collective)
        ft_thread_duty.wrote_together = write->file;
    return leave(result, saved);
}

/* Each member saves a slice of what is cut off, and none cuts before all have. */
static void save_tail(struct ft_parallel *parallel, uint64_t size)
{
    struct ft_shard_writer *shard = &parallel->shard;
    uint64_t length = shard->header.commit.length;
    uint64_t slice = ft_max((length - size) / parallel->tree.members + 1, FT_MEBIBYTE);

    ft_shard_save(shard, (struct ft_cells){size + slice * parallel->tree.member, slice, slice, 1},
                  parallel->open.logical_time, NULL);
    shard->kept = ft_min(shard->kept, size);
}

int ft_writing_resize(int (*next)(ft_word, ft_word), ft_word file, ft_word size)
{
    struct ft_parallel *parallel = enter(file);
    enum ft_fault fault;
    int saved = errno;
    bool cuts;
    int result;

    if (!parallel)
        return next(file, size);
    cuts = size < parallel->shard.header.commit.length;
    if (cuts && !size)
        ft_recreating_keep(parallel);
    fault = parallel->shard.header.fault;
    if (!begin_change(parallel))
        return leave(REFUSED, EROFS);
    if (cuts)
        save_tail(parallel, size);
    secure(parallel, fault);
    if (cuts && !ft_agree(&parallel->tree, ft_parallel_topic(parallel, FT_TOPIC_CUT),
                          (uint64_t[FT_MEETING_NUMBERS]){0})) {
        ft_files_lock();
        ft_parallel_fault(parallel, FT_FAULT_APART);
        ft_files_unlock();
    }
    errno = saved;
    result = next(file, size);
    saved = errno;
    end_change(parallel, result != 0, true);
    return leave(result, saved);
}

void ft_writing_note_view(ft_word file, ft_word start, ft_word unit, ft_word layout,
                          const char *representation, uintptr_t caller)
{
    struct ft_parallel *parallel = ft_rank.parallel_files ? ft_parallel_find(file) : NULL;

    if (!parallel)
        return;
    parallel->open.has_view = ft_abi_handle(unit) != ft_abi.byte ||
                              ft_abi_handle(layout) != ft_abi.byte ||
                              strcasecmp(representation, "native") != 0 || (int64_t)start < 0;
    parallel->open.lowest = ft_layout_lowest((int64_t)start, layout);
    parallel->open.view = (struct ft_layout_view){0};
    if (ft_object_holds(&parallel->open.library->object, caller) &&
        strcasecmp(representation, "native") == 0 && (int64_t)start >= 0)
        parallel->open.view = (struct ft_layout_view){(int64_t)start, unit, layout};
}

void ft_writing_unseen(ft_word file)
{
    struct ft_parallel *parallel = enter(file);
    int saved = errno;

    if (!parallel)
        return;
    ft_files_lock();
    parallel->open.written = true;
    parallel->shard.header.counts.changes++;
    ft_parallel_fault(parallel, FT_FAULT_UNSEEN_CALL);
    ft_files_unlock();
    leave(0, saved);
}

bool ft_writing_stamp(void)
{
    bool any = false;

    FT_EACH_PARALLEL (parallel)
        if (parallel->shard.header.writing) {
            stamp(parallel, true);
            any = true;
        }
    return any;
}
