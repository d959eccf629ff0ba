#include "shim/parallel/parallel.h"

#include <stdlib.h>

#include "common/io.h"
#include "common/log.h"
#include "common/path.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "shim/files/headroom.h"

static struct ft_parallel *_Atomic first;
static struct ft_routine routine;

struct ft_parallel *ft_parallel_first(void)
{
    return first;
}

struct ft_parallel *ft_parallel_find(ft_word handle)
{
    FT_EACH_PARALLEL (parallel)
        if (parallel->handle == handle)
            return parallel;
    return NULL;
}

struct ft_parallel *ft_parallel_in_order(const struct ft_parallel *after)
{
    struct ft_parallel *next = NULL;

    FT_EACH_PARALLEL (parallel) {
        uint64_t epoch = parallel->shard.header.epoch;

        if ((!after || epoch > after->shard.header.epoch) &&
            (!next || epoch < next->shard.header.epoch))
            next = parallel;
    }
    return next;
}

struct ft_routine *ft_parallel_routine(void)
{
    return &routine;
}

void ft_parallel_note_gatherings(struct ft_parallel *parallel, uint64_t count)
{
    parallel->open.logical_time += count * ft_parallel_spans(parallel);
    parallel->shard.header.flags &= ~FT_SHARD_UNMET;
    parallel->shard.header.gatherings += count;
}

void ft_parallel_catch_up(struct ft_parallel *parallel)
{
    struct ft_pace *pace = &parallel->open.pace;
    uint64_t count = routine.count - pace->routines;

    if (!count)
        return;
    ft_parallel_note_gatherings(parallel, count);
    pace->routines += count;
    pace->calls += count;
    pace->most_writes = ft_max(pace->most_writes, pace->writes);
    pace->writes = 0;
}

void ft_parallel_revalidate(struct ft_parallel *parallel)
{
    if (ft_parallel_spans(parallel))
        ft_shared_disk_revalidate(parallel->shard.data_fd);
}

struct ft_parallel *ft_parallel_take(void)
{
    struct ft_parallel *parallel = first;

    while (parallel && parallel->taken)
        parallel = parallel->next;
    if (!parallel && (parallel = calloc(1, sizeof *parallel))) {
        parallel->shard.fd = parallel->shard.data_fd = -1;
        parallel->next = first;
        parallel->number = first ? first->number + 1 : 0;
        first = parallel;
    }
    if (parallel) {
        parallel->taken = true;
        parallel->open = (struct ft_opening){.pace.routines = routine.count};
        routine.comm = 0;
    }
    return parallel;
}

static bool path_of(char *path, const struct ft_parallel *parallel)
{
    struct ft_error ignored;

    return ft_path_format(path, &ignored, "%s/%d-%d.strand", parallel->state->path, ft_rank.number,
                          parallel->number) == 0;
}

void ft_parallel_settle(struct ft_parallel *parallel)
{
    uint64_t allocated = parallel->shard.allocated;
    uint64_t bytes = allocated - ft_min(allocated, sizeof parallel->shard.header);

    if (bytes != parallel->charged)
        parallel->state->disk->entries += (int64_t)(bytes - parallel->charged);
    parallel->charged = bytes;
}

static void remove_shard(struct ft_parallel *parallel)
{
    char path[PATH_MAX];

    if (parallel->shard.fd >= 0 && path_of(path, parallel))
        ft_sys_unlink(path);
    ft_io_close(&parallel->shard.fd);
}

/* No host sees what the others' ranks take of a disk that they share, so each takes that to be as
 * much as its own. */
static bool may_grow(struct ft_shard_writer *shard, uint64_t more)
{
    struct ft_parallel *parallel =
        (struct ft_parallel *)((char *)shard - offsetof(struct ft_parallel, shard));
    uint64_t others = ft_parallel_spans(parallel) ? parallel->tree.members - 1 : 0;

    ft_parallel_settle(parallel);
    return shard->allocated + more <= ft_headroom_largest_file() &&
           ft_state_has_room(parallel->state, more + others * (parallel->charged + more));
}

int ft_parallel_begin(struct ft_parallel *parallel, struct ft_state *state)
{
    struct ft_shard_writer *shard = &parallel->shard;

    struct ft_error ignored;
    char path[PATH_MAX];

    if (state != parallel->state)
        remove_shard(parallel);
    parallel->state = state;
    parallel->shortages = state->disk->shortages;
    if (shard->fd < 0) {
        if (!path_of(path, parallel) ||
            (shard->fd = ft_io_open_own(path, O_RDWR | O_CREAT, &ignored)) < 0)
            return -1;
        ft_headroom_lift(&shard->fd);
        if (!ft_headroom_can_spare(shard->fd) || !ft_record_claim(shard->fd) ||
            (ft_parallel_spans(parallel) && ft_io_sync_parent(path, &ignored) < 0)) {
            remove_shard(parallel);
            return -1;
        }
    }
    shard->limit = ft_min(ft_rank.job->settings.journal_limit, ft_headroom_largest_file());
    shard->may_grow = may_grow;
    return ft_shard_begin(shard);
}

void ft_parallel_forget_last(struct ft_parallel *parallel)
{
    struct ft_error ignored;
    char path[PATH_MAX];

    if (parallel->open.has_last &&
        ft_shard_path(path, parallel->state->path, parallel->shard.header.epoch, FT_SHARD_LAST,
                      &ignored) == 0)
        ft_sys_unlink(path);
    parallel->open.has_last = false;
}

void ft_parallel_release(struct ft_parallel *parallel)
{
    parallel->handle = 0;
    ft_parallel_forget_last(parallel);
    ft_tree_leave(&parallel->tree);
    if (parallel->shard.fd >= 0) {
        ft_shard_end(&parallel->shard);
        ft_parallel_settle(parallel);
    }
    ft_io_close(&parallel->shard.data_fd);
    parallel->taken = false;
    if (ft_rank.is_departing)
        remove_shard(parallel);
}

void ft_parallel_warn(const struct ft_parallel *parallel)
{
    char path[PATH_MAX];
    static bool warned;

    /* Every rank may come to the same limit. */
    if (!warned && (parallel->tree.member == 0 || parallel->tree.members <= 8) &&
        ft_path_behind_descriptor(path, parallel->shard.data_fd))
        ft_log_info("warning: %s cannot be rolled back until it is next flushed or closed: %s",
                    path, ft_fault_explain(parallel->shard.header.fault));
    warned = true;
}

void ft_parallel_fault(struct ft_parallel *parallel, enum ft_fault fault)
{
    ft_shard_drop(&parallel->shard, fault);
    ft_parallel_settle(parallel);
}

bool ft_parallel_keep_budget(void)
{
    bool any = false;

    FT_EACH_PARALLEL (parallel) {
        struct ft_state *state = parallel->state;
        uint32_t shortages = state->disk->shortages;
        bool is_short = parallel->shortages != shortages;

        parallel->shortages = shortages;
        /* A file server is not asked ten times a second by every rank. */
        if (parallel->charged &&
            (is_short || (!ft_parallel_spans(parallel) && !ft_state_has_room(state, 0)))) {
            ft_shard_trim(&parallel->shard);
            ft_parallel_settle(parallel);
            if (parallel->charged && (is_short || !ft_state_has_room(state, 0))) {
                ft_parallel_fault(parallel, is_short ? FT_FAULT_JOURNAL_IO : FT_FAULT_BUDGET);
                ft_parallel_warn(parallel);
            }
        }
        any |= parallel->charged > 0;
    }
    return any;
}

void ft_parallel_tidy(void)
{
    for (struct ft_parallel *parallel = first; parallel; parallel = parallel->next)
        if (!parallel->taken)
            remove_shard(parallel);
}

void ft_parallel_forget(void)
{
    for (struct ft_parallel *parallel = first; parallel; parallel = parallel->next)
        ft_io_close(&parallel->shard.fd);
    first = NULL;
    ft_rank.parallel_files = 0;
}
