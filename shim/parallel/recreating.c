#include "shim/parallel/recreating.h"

#include "common/sys.h"
#include "shim/files/acts.h"
#include "shim/files/previous.h"

static bool all_could(struct ft_parallel *parallel, enum ft_topic topic, bool could)
{
    uint64_t numbers[FT_MEETING_NUMBERS] = {!could};

    return ft_agree(&parallel->tree, ft_parallel_topic(parallel, topic), numbers) && !numbers[0];
}

void ft_recreating_keep(struct ft_parallel *parallel)
{
    const struct ft_shard_header *header = &parallel->shard.header;
    uint64_t length = header->commit.length;
    uint64_t part = (length / parallel->tree.members / FT_MEBIBYTE + 1) * FT_MEBIBYTE;
    uint64_t start = ft_min(length, part * parallel->tree.member);
    struct ft_file *file = parallel->open.file;
    struct ft_error ignored;
    char path[PATH_MAX] = "";
    bool kept;

    ft_files_lock();
    if (file)
        ft_acts_note_change(file, true);
    kept = !header->fault && !parallel->open.written &&
           ft_previous_fits(parallel->state, parallel->shard.data_fd, ft_min(part, length)) &&
           ft_shard_path(path, parallel->state->path, header->epoch, FT_SHARD_OLD, &ignored) == 0;
    ft_files_unlock();
    kept = all_could(parallel, FT_TOPIC_ROOM, kept) &&
           all_could(parallel, FT_TOPIC_COPIED,
                     ft_previous_copy_part(parallel->shard.data_fd, path,
                                           (struct ft_range){start, ft_min(length, start + part)},
                                           ft_parallel_spans(parallel)));
    ft_files_lock();
    kept = kept && (!file || (file->stem && ft_previous_adopt(file, path)));
    if (file)
        ft_acts_note_emptying(file);
    if (file && !kept) {
        ft_sys_unlink(path);
        ft_file_drop_previous(file, true);
    }
    ft_files_unlock();
    kept = all_could(parallel, FT_TOPIC_KEPT, kept);
    ft_files_lock();
    if (kept)
        ft_parallel_fault(parallel, FT_FAULT_RECREATED);
    ft_files_unlock();
}
