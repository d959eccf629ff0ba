#include "shim/parallel/commits.h"

#include <errno.h>
#include <sys/file.h>

#include "common/log.h"
#include "common/sys.h"
#include "shim/files/acts.h"
#include "shim/parallel/earlier.h"
#include "shim/parallel/halt.h"

enum { FAILED, CHANGED, LENGTH, TIME, PINNED, TOO_LONG, KEEPS_EARLIER };

int ft_commits_sync(int (*next)(ft_word), ft_word file)
{
    struct ft_parallel *parallel =
        ft_rank.parallel_files && !ft_thread_duty.in_file_call ? ft_parallel_find(file) : NULL;
    int result = 0;

    if (!parallel)
        return next(file);
    if (ft_thread_duty.in_file_flush && !parallel->open.flusher) {
        int saved = errno;

        /* MPI itself might let a rank that flushes alone go on, so this wait is no deadlock. */
        ft_rank.slot->waits_for_a_while = true;
        ft_meet(&parallel->tree, ft_parallel_topic(parallel, FT_TOPIC_FLUSH),
                (uint64_t[FT_MEETING_NUMBERS]){0});
        ft_rank.slot->activity.calls++; /* MPI's own part of the call begins now */
        ft_rank.slot->waits_for_a_while = false;
        parallel->open.flusher = ft_thread_current;
        errno = saved;
    }
    /* On one host, what ftshim has flushed outlives the ranks without it. */
    ft_thread_duty.in_file_call = true;
    if (!ft_thread_duty.is_flushing || ft_parallel_spans(parallel))
        result = next(file);
    ft_thread_duty.in_file_call = false;
    if (result != 0) {
        ft_files_lock();
        ft_parallel_fault(parallel, FT_FAULT_WRITE_FAILED);
        ft_files_unlock();
    }
    return result;
}

bool ft_commits_begin(void)
{
    if (ft_thread_duty.in_file_flush)
        return false;
    return ft_thread_duty.in_file_flush = true;
}

static bool is_pinned(struct ft_file *file)
{
    bool pinned = file && file->journal.current && ft_journal_is_pinned(&file->journal);

    if (file)
        ft_file_settle(file);
    return pinned;
}

/* The last member to come sees all that was written, and the file does not shrink meanwhile. */
static void commit(struct ft_parallel *parallel, enum ft_author author, bool failed)
{
    const struct ft_shard_header *header = &parallel->shard.header;
    uint64_t numbers[FT_MEETING_NUMBERS] = {0};
    struct stat status = {0};
    bool agreed;

    ft_parallel_revalidate(parallel);
    failed |= !ft_halt_lock(parallel) || ft_sys_fstat(parallel->shard.data_fd, &status) < 0;
    numbers[FAILED] = failed || ft_fault_cure(header->fault) != FT_CURE_COMMIT;
    numbers[CHANGED] = parallel->open.written || header->fault;
    numbers[LENGTH] = status.st_size;
    numbers[TIME] = parallel->tree.member ? 0 : ft_wall_time();
    numbers[PINNED] = is_pinned(parallel->open.file);
    /* The program's own last commit outlives those of ftshim, while the shards can bear it. */
    numbers[TOO_LONG] = header->end > ft_min(parallel->shard.limit, parallel->state->budget) /
                                          (4 * (uint64_t)parallel->tree.members);
    numbers[KEEPS_EARLIER] = author == FT_AUTHOR_PROGRAM && ft_earlier_is_wanted(parallel);
    ft_files_unlock();
    agreed = ft_agree(&parallel->tree, ft_parallel_topic(parallel, FT_TOPIC_COMMIT), numbers);
    if (agreed && !numbers[FAILED] && numbers[KEEPS_EARLIER]) {
        ft_earlier_keep(parallel);
        agreed = ft_agree(&parallel->tree, ft_parallel_topic(parallel, FT_TOPIC_EARLIER_KEPT),
                          (uint64_t[FT_MEETING_NUMBERS]){0});
    }
    ft_files_lock();
    if (agreed && !numbers[FAILED] && numbers[CHANGED]) {
        ft_shard_commit(&parallel->shard,
                        (struct ft_commit){header->commit.number + 1, numbers[LENGTH],
                                           (int64_t)numbers[TIME], author, 0},
                        numbers[PINNED] ||
                            (author == FT_AUTHOR_FTSHIM && parallel->open.own_commit.number &&
                             !numbers[TOO_LONG]));
        ft_parallel_settle(parallel);
        ft_parallel_forget_last(parallel);
        parallel->open.written = false;
        if (parallel->tree.member == 0)
            ft_log_debug("commit %lu of a parallel file, by %s", header->commit.number,
                         author == FT_AUTHOR_FTSHIM ? "ftshim" : "the program");
    } else if (!agreed && !header->fault) {
        /* A rollback would take out what the program has flushed. */
        ft_parallel_fault(parallel, FT_FAULT_APART);
    }
    if (agreed && !numbers[FAILED] && author == FT_AUTHOR_PROGRAM) {
        parallel->open.own_commit = header->commit;
        if (parallel->open.file) {
            parallel->open.file->commit_number = header->commit.number;
            ft_acts_note_commit(parallel->open.file, false);
        }
    }
    parallel->open.flusher = NULL;
    parallel->open.edits = 0;
    parallel->open.pace.checked = ft_now();
    ft_files_unlock();
}

void ft_commits_end(enum ft_author author, bool failed)
{
    int saved = errno;

    ft_thread_duty.in_file_flush = false;
    if (!ft_rank.parallel_files)
        return;
    for (struct ft_parallel *parallel = NULL; (parallel = ft_parallel_in_order(parallel));)
        if (parallel->open.flusher == ft_thread_current)
            commit(parallel, author, failed);
    errno = saved;
}
