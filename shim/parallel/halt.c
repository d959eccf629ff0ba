#include "shim/parallel/halt.h"

#include "common/deadlines.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "shim/parallel/alone.h"

static bool stopped;

bool ft_halt_lock(const struct ft_parallel *parallel)
{
    for (ft_files_lock(); stopped; ft_files_lock()) {
        ft_files_unlock();
        ft_sleep(FT_MILLISECOND);
    }
    return !parallel->open.fenced;
}

static void set_flags(struct ft_parallel *parallel, uint32_t flags)
{
    struct ft_shard_header *header = &parallel->shard.header;

    ft_parallel_catch_up(parallel);
    header->flags &= ~(FT_SHARD_STOPPED | FT_SHARD_MIDWAY);
    header->flags |= flags;
    if (ft_shard_write_header(&parallel->shard) < 0)
        ft_sys_ftruncate(parallel->shard.fd, 0); /* it must not go on saying what it did */
    else if (ft_parallel_spans(parallel))
        ft_sys_fsync(parallel->shard.fd);
}

void ft_halt_stop(bool outside_hdf5, bool ending)
{
    ft_files_lock();
    stopped = true;
    FT_EACH_PARALLEL (parallel) {
        bool midway =
            parallel->shard.header.writing || (!outside_hdf5 && parallel->open.wrote_last);

        /* The other hosts are to see its raw data, even if this one is lost later. */
        if (ft_parallel_spans(parallel) && !(parallel->shard.header.flags & FT_SHARD_STOPPED))
            midway |= ft_sys_fsync(parallel->shard.data_fd) < 0;
        midway |= parallel->shard.header.flags & FT_SHARD_MIDWAY;
        set_flags(parallel, FT_SHARD_STOPPED | (ending ? FT_SHARD_ENDING : 0) |
                                (midway ? FT_SHARD_MIDWAY : 0));
    }
    if (ending)
        ft_parallel_tidy();
    ft_files_unlock();
}

void ft_halt_resume(void)
{
    struct ft_error ignored;
    char path[PATH_MAX];

    ft_files_lock();
    FT_EACH_PARALLEL (parallel) {
        if (ft_parallel_spans(parallel))
            ft_shared_disk_revalidate_folder(parallel->state->path);
        parallel->open.fenced |=
            ft_shard_path(path, parallel->state->path, parallel->shard.header.epoch, FT_SHARD_FENCE,
                          &ignored) == 0 &&
            access(path, F_OK) == 0;
        if (!parallel->open.fenced)
            set_flags(parallel, 0);
    }
    stopped = false;
    ft_files_unlock();
}

void ft_halt_announce_leaving(void)
{
    ft_files_lock();
    FT_EACH_PARALLEL (parallel)
        if (parallel->tree.member != 0 && !stopped)
            set_flags(parallel, FT_SHARD_LEAVING);
    ft_files_unlock();
}

/* One that has closed the file has left its shard. */
static bool have_others_announced(const struct ft_parallel *parallel)
{
    struct ft_shards shards = ft_shards_load(parallel->state->path, parallel->shard.header.epoch);
    bool all = true;

    for (size_t member = 1; member < shards.count; member++)
        all &= !shards.members[member].path ||
               (shards.members[member].header.flags & FT_SHARD_LEAVING);
    ft_shards_free(&shards);
    return all;
}

bool ft_halt_all_are_leaving(const struct ft_parallel *parallel)
{
    static struct ft_stopwatch waited; /* for all files together */

    while (!have_others_announced(parallel)) {
        if (ft_stopwatch_read(&waited) > FT_WAIT_OTHERS_LEAVING)
            return false;
        ft_sleep(FT_MILLISECOND + waited.elapsed / 2);
    }
    return true;
}

/* A copy may fail for lack of memory, or of pages that a network card has. A file that has every
 * rank for a member cannot be finished after a failure, so its rank can then flush it itself. */
void ft_halt_flush(bool ending)
{
    FT_EACH_PARALLEL (parallel) {
        if (parallel->tree.member != 0 || parallel->open.fenced ||
            ft_rank.job->settings.commits != FT_COMMITS_ALL)
            continue;
        if (ending ||
            (!ft_alone_flush_copy(parallel) && parallel->tree.members == ft_rank.job->ranks))
            ft_alone_flush(parallel);
    }
}
