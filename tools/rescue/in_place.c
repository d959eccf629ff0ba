/* Saving a file where it lies. What a rollback undoes is kept in RUN/undone. */
#include <errno.h>
#include <sys/file.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/rollback.h"
#include "tools/rescue/attempt.h"
#include "tools/support/process.h"

/* The opening itself may be the only change since the commit. */
static bool is_left_open(const struct ft_attempt *attempt)
{
    struct ft_superblock own;

    return attempt->view.superblock.left_open ||
           (ft_superblock_find_in_file(attempt->fd, &own) > 0 && own.left_open);
}

static bool differs_from_view(struct ft_attempt *attempt)
{
    struct stat status;

    return attempt->view.entry_count || is_left_open(attempt) ||
           ((attempt->view.weave || attempt->view.is_previous) &&
            ft_view_differs(&attempt->view)) ||
           ft_sys_fstat(attempt->fd, &status) < 0 ||
           (uint64_t)status.st_size != attempt->view.length;
}

/* Without locks, only the list of the host's processes tells. */
static bool has_live_writer(const struct ft_attempt *attempt, int record_fd)
{
    if (ft_record_can_claim(record_fd))
        return !ft_record_claim(record_fd);
    FT_EACH (listed, attempt->rescue->host->processes) {
        struct ft_process process = ft_process_examine((pid_t)listed->pid);

        if (listed->rank == attempt->record.rank && process.alive && process.birth == listed->birth)
            return true;
    }
    return false;
}

/* A writer that is stopped after its last flush needs only its flags cleared, and can bear that. */
static const char *obstacle(struct ft_attempt *attempt, int record_fd)
{
    const struct ft_writers *writers = &attempt->writers;

    if (writers->at_large)
        return ft_format("%s, so it was not rolled back", writers->at_large);
    if (writers->parallel && !writers->doomed)
        return "its ranks may yet go on, so it was not rolled back";
    if (!writers->parallel && attempt->rescue->occasion == FT_ON_FAILURE && !attempt->doubt &&
        (attempt->view.header.commit.flags & FT_COMMIT_FINAL) && !attempt->view.entry_count)
        return NULL;
    if (!writers->parallel && has_live_writer(attempt, record_fd))
        return "its writer is still alive, so it was not rolled back";
    if (ft_sys_flock(attempt->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return "another process has it open, so it was not rolled back";
    return NULL;
}

/* The view of what was undone is the file as it was found. */
static bool took_anything_out(const struct ft_attempt *attempt, const char *undone)
{
    struct ft_error ignored;
    struct ft_view found;
    bool differs = ft_view_open(&found, undone, attempt->fd, FT_VIEW_LATEST, &ignored) < 0 ||
                   ft_view_differs(&found);

    ft_view_close(&found);
    return differs;
}

static int roll_back(struct ft_attempt *attempt, const char *undone)
{
    bool in_place = attempt->record.flags & FT_RECORD_IN_PLACE;
    struct ft_record record = attempt->record;
    int fd;

    if (ft_io_make_parents(undone, in_place, &attempt->error) < 0 ||
        (fd = ft_record_create(undone, &record, &attempt->error)) < 0)
        return -1;
    ft_io_close(&fd);
    if (ft_rollback(&attempt->view, undone, record.path, in_place, &attempt->error) < 0)
        return -1;
    attempt->entry.undone = undone;
    /* The last flush of a parallel file only adds to it. */
    attempt->entry.took_out |=
        in_place &&
        !(attempt->view.weave && (attempt->view.header.commit.flags & FT_COMMIT_FINAL)) &&
        took_anything_out(attempt, undone);
    return 0;
}

static const char *undone_stem(const struct ft_attempt *attempt)
{
    return ft_format("%s/undone/%lx-%lu", attempt->rescue->folder, attempt->record.identity,
                     attempt->view.header.commit.number);
}

static int mend(struct ft_attempt *attempt, int record_fd)
{
    const struct ft_segment_header *latest = &attempt->view.header;
    const char *undone = undone_stem(attempt);
    const char *blocked;
    if ((!attempt->doubt || attempt->view.weave) &&
        ft_rollback_file_changed(latest, undone, attempt->fd)) {
        attempt->doubt =
            "something else has changed it since the job wrote it, so it was not rolled back";
        attempt->foreign = true;
    }
    do {
        if (!attempt->foreign &&
            (differs_from_view(attempt) || (attempt->view.weave && attempt->writers.at_large))) {
            blocked = obstacle(attempt, record_fd);
            attempt->rescue->unfinished |= blocked != NULL;
            if (blocked) {
                attempt->doubt = attempt->doubt ? attempt->doubt : blocked;
                return 0;
            }
            if (roll_back(attempt, undone) < 0)
                return -1;
        }
        if (ft_attempt_sync_and_verify(attempt, attempt->fd, attempt->record.path) < 0) {
            /* The kernel reports a lost write once, so another attempt would only seem to do
             * better. */
            attempt->doubt = "its disk reported a failed write when it was synced";
        }
    } while (ft_attempt_step_back(attempt));
    if (attempt->view.weave) /* the fence hides the commits that were stepped back from */
        attempt->entry.basis = ft_attempt_basis(attempt);
    return 0;
}

int ft_attempt_mend_in_place(struct ft_attempt *attempt)
{
    struct ft_record record;
    char name[PATH_MAX];
    int record_fd = ft_record_open(attempt->stem, O_RDWR, &record, &attempt->error);
    int result = record_fd < 0 ? -1 : mend(attempt, record_fd);

    ft_io_close(&record_fd);
    /* Its name is then not given to a file from the fast path. */
    if (ft_path_below(attempt->record.path, attempt->rescue->target))
        ft_attempt_choose_name(attempt, name);
    if (result == 0)
        ft_attempt_describe(attempt, attempt->record.path);
    attempt->entry.deferred = result == 0 && !attempt->answer.finding;
    return result;
}

/* Its journal does not record when it was written, but the guardian's heartbeat bounds that. */
static bool is_newer_than_run(const struct ft_attempt *attempt)
{
    int64_t seen = attempt->rescue->host->seen;
    struct stat status;

    return seen && ft_sys_fstat(attempt->fd, &status) == 0 &&
           ft_nanoseconds(status.st_mtim) > seen + FT_WAIT_HEARTBEAT;
}

static int mend_superblock(struct ft_attempt *attempt)
{
    struct ft_view *view = &attempt->view;
    uint64_t offset = view->superblock.offset;
    struct ft_range start = {offset, ft_min(offset + FT_SUPERBLOCK_START, view->length)};
    char bytes[FT_SUPERBLOCK_START];

    if (!view->is_hdf5)
        return 0;
    if (ft_view_read(view, bytes, start, &attempt->error) < 0)
        return -1;
    return ft_io_write(attempt->fd, bytes, start.end - offset, offset) < 0
               ? ft_error_set(&attempt->error, errno, "cannot write it")
               : 0;
}

static int mend_source(struct ft_attempt *attempt, int record_fd)
{
    struct ft_view *view = &attempt->view;

    if (ft_view_open(view, attempt->stem, attempt->fd, attempt->entry.commits + 2,
                     &attempt->error) < 0)
        return -1;
    if (view->header.fault || view->header.epoch != attempt->record.identity ||
        (int64_t)view->header.commit.number != attempt->entry.commits + 1 ||
        is_newer_than_run(attempt))
        return ft_error_set(&attempt->error, 0, "it has changed since it was copied");
    attempt->entry.source_unsound = obstacle(attempt, record_fd) != NULL;
    if (attempt->entry.source_unsound)
        return 0;
    if (!ft_view_differs(view))
        return mend_superblock(attempt);
    if (roll_back(attempt, undone_stem(attempt)) < 0)
        return -1;
    if (attempt->entry.state == FT_FILE_ROLLED_BACK)
        ft_attempt_note(attempt, "its source was rolled back too; on its host, `ftshim snapshot "
                                 "--undone` gives that as it was found");
    return 0;
}

void ft_attempt_mend_source(struct ft_attempt *attempt)
{
    struct ft_record record;
    int record_fd = ft_record_open(attempt->stem, O_RDWR, &record, &attempt->error);

    if (record_fd < 0 || mend_source(attempt, record_fd) < 0)
        ft_attempt_note(attempt,
                        ft_format("its source is not sound, so do not copy that over it: %s",
                                  attempt->error.text));
    ft_io_close(&record_fd);
}
