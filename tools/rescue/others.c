#include "tools/rescue/others.h"

#include "common/shared_disk.h"
#include "common/sys.h"
#include "store/rollback.h"
#include "tools/rescue/history.h"

const char *ft_others_undone_stem(const struct ft_attempt *attempt, uint64_t commit)
{
    return ft_format("%s/undone/%lx-%lu", attempt->rescue->folder, attempt->record.identity,
                     commit);
}

/* A rollback goes to the last commit, or to the one before if that fails verification. */
static bool is_as_rolled_back(const struct ft_attempt *attempt,
                              const struct ft_segment_header *header)
{
    return ft_rollback_left_it(ft_others_undone_stem(attempt, header->commit.number), header->epoch,
                               attempt->fd) ||
           ft_rollback_left_it(ft_others_undone_stem(attempt, header->commit.number - 1),
                               header->epoch, attempt->fd);
}

/* A file server's times leave minutes of doubt about the job's last write, and the fast path's
 * journals of format 2 do not have it at all. The end of the run is then the closer bound. */
static bool was_written_after_run(const struct ft_attempt *attempt,
                                  const struct ft_segment_header *header)
{
    struct stat status;

    if (header->touched && ft_shared_disk_is_local(attempt->fd))
        return false;
    return ft_sys_fstat(attempt->fd, &status) == 0 &&
           ft_nanoseconds(status.st_mtim) > header->touched &&
           ft_nanoseconds(status.st_mtim) > ft_history_end(attempt->rescue);
}

static bool differs_from(const struct ft_attempt *attempt, const struct ft_segment_header *header)
{
    return (ft_segment_file_changed(header, attempt->fd) ||
            was_written_after_run(attempt, header)) &&
           !is_as_rolled_back(attempt, header);
}

/* With most faults, the job's own writes may have gone unrecorded. */
static bool records_writes(const struct ft_segment_header *header)
{
    return !header->fault || header->fault == FT_FAULT_RECREATED;
}

bool ft_others_changed(const struct ft_attempt *attempt)
{
    struct ft_segment_header before;
    struct ft_segment_header after;
    struct ft_error ignored;

    if (attempt->record.flags & FT_RECORD_MIRROR)
        return false;
    if (attempt->view.merge)
        return !attempt->writers.at_large && differs_from(attempt, &attempt->view.header);
    if (ft_segment_find(attempt->stem, FT_VIEW_LATEST, &before, &ignored) < 0 ||
        !records_writes(&before) || !differs_from(attempt, &before))
        return false;
    /* A writer that is still at work has recorded a later write by now. */
    return ft_segment_find(attempt->stem, FT_VIEW_LATEST, &after, &ignored) >= 0 &&
           after.stored.checksum == before.stored.checksum;
}
