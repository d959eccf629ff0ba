/* Saving a file where it lies. What a rollback undoes is kept in RUN/undone. */
#include <errno.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "store/rollback.h"
#include "tools/rescue/attempt.h"
#include "tools/support/process.h"

static const char IN_USE[] = "another process has it open, so it was not rolled back";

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
           ((attempt->view.weave || attempt->view.is_previous || attempt->view.free_space.length) &&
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

static bool is_sole_opener(struct ft_attempt *attempt)
{
    struct ft_rescue *rescue = attempt->rescue;

    return ft_hold_is_sole(&rescue->holds, attempt->hold, ft_path_base(rescue->folder));
}

/* Until its first change, the file must also be the one that was judged: another process may have
 * come and gone while it had no lease. */
static bool allows(void *context, bool changes)
{
    struct ft_attempt *attempt = context;

    if (!is_sole_opener(attempt))
        return false;
    if (!changes)
        return true;
    if (attempt->fingerprint &&
        attempt->fingerprint != ft_publish_fingerprint(attempt->record.path))
        return false;
    attempt->fingerprint = 0;
    return true;
}

/* A writer that is stopped after its last flush needs only its flags cleared, and can bear that. */
static bool has_only_flags_to_clear(const struct ft_attempt *attempt)
{
    return !attempt->writers.parallel && attempt->rescue->occasion == FT_ON_FAILURE &&
           !attempt->doubt && (attempt->view.header.commit.flags & FT_COMMIT_FINAL) &&
           !attempt->view.entry_count;
}

static const char *obstacle(struct ft_attempt *attempt, int record_fd)
{
    const struct ft_writers *writers = &attempt->writers;
    bool minds_writer = !has_only_flags_to_clear(attempt);

    if (writers->at_large)
        return ft_format("%s, so it was not rolled back", writers->at_large);
    if (writers->parallel && !writers->doomed)
        return "its ranks may yet go on, so it was not rolled back";
    if (minds_writer && !writers->parallel && has_live_writer(attempt, record_fd))
        return "its writer is still alive, so it was not rolled back";
    if ((minds_writer && ft_hold_meets_lock(attempt->hold)) || !is_sole_opener(attempt))
        return IN_USE;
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

/* The error's code is ECANCELED if another process has opened the file meanwhile. */
static int roll_back(struct ft_attempt *attempt)
{
    /* A step back to an earlier commit adds to what the first rollback has kept. */
    const char *undone = *attempt->entry.undone
                             ? attempt->entry.undone
                             : ft_attempt_undone_stem(attempt, attempt->view.header.commit.number);
    bool in_place = attempt->record.flags & FT_RECORD_IN_PLACE;
    struct ft_record record = attempt->record;
    int fd;

    if (ft_io_make_parents(undone, in_place, &attempt->error) < 0 ||
        (fd = ft_record_create(undone, &record, &attempt->error)) < 0)
        return -1;
    ft_io_close(&fd);
    if (ft_rollback(&attempt->view, undone, record.path, in_place,
                    &(struct ft_guard){allows, attempt}, &attempt->error) < 0)
        return -1;
    attempt->entry.undone = undone;
    /* The last flush of a parallel file only adds to it. */
    attempt->entry.took_out |=
        in_place &&
        !(attempt->view.weave && (attempt->view.header.commit.flags & FT_COMMIT_FINAL)) &&
        took_anything_out(attempt, undone);
    return 0;
}

/* The verifier opens the file by its name, and so can anyone else meanwhile. */
static void verify(struct ft_attempt *attempt)
{
    attempt->fingerprint = ft_publish_fingerprint(attempt->record.path);
    ft_hold_admit_others(attempt->hold);
    /* The kernel reports a lost write once, so another attempt would only seem to do better. */
    if (ft_attempt_sync_and_verify(attempt, attempt->fd, attempt->record.path) < 0)
        attempt->doubt = "its disk reported a failed write when it was synced";
    if (attempt->fingerprint == ft_publish_fingerprint(attempt->record.path))
        return;
    attempt->answer = (struct ft_answer){.finding = FT_FOUND_UNKNOWN, .reason = "it was in use"};
    attempt->doubt = attempt->doubt ? attempt->doubt
                                    : "another process began to write it before it was verified";
    attempt->foreign = true;
}

static bool needs_rollback(struct ft_attempt *attempt)
{
    return !attempt->foreign &&
           (differs_from_view(attempt) || (attempt->view.weave && attempt->writers.at_large));
}

static void defer(struct ft_attempt *attempt, const char *reason)
{
    attempt->doubt = attempt->doubt ? attempt->doubt : reason;
    attempt->answer = (struct ft_answer){0};
    attempt->entry.deferred = attempt->rescue->unfinished = true;
}

static int mend(struct ft_attempt *attempt, int record_fd)
{
    do {
        const char *blocked = NULL;

        if (needs_rollback(attempt) && !(blocked = obstacle(attempt, record_fd)) &&
            roll_back(attempt) < 0) {
            if (attempt->error.code != ECANCELED)
                return -1;
            blocked = attempt->fingerprint ? IN_USE
                                           : "another process opened it while it was being rolled "
                                             "back, so that was left unfinished";
        }
        if (blocked) {
            defer(attempt, blocked);
            return 0;
        }
        verify(attempt);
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
    int result = record_fd < 0 && !attempt->foreign ? -1 : mend(attempt, record_fd);

    ft_io_close(&record_fd);
    /* Its name is then not given to a file from the fast path. */
    if (ft_path_below(attempt->record.path, attempt->rescue->target))
        ft_attempt_choose_name(attempt, name);
    if (result == 0)
        ft_attempt_describe(attempt, attempt->record.path);
    /* A copy that stood in for it is no longer needed. */
    if (result == 0 && ft_entry_is_sound(&attempt->entry) && attempt->earlier.deferred &&
        attempt->earlier.destination != attempt->earlier.source &&
        ft_attempt_copy_stands(&attempt->earlier))
        unlink(attempt->earlier.destination);
    return result;
}

/* The file keeps its time, by which a later attempt knows it for the job's. */
static int mend_superblock(struct ft_attempt *attempt)
{
    struct ft_view *view = &attempt->view;
    uint64_t offset = view->superblock.offset;
    struct ft_range start = {offset, ft_min(offset + FT_SUPERBLOCK_START, view->length)};
    char bytes[FT_SUPERBLOCK_START];
    struct stat status;

    if (!view->is_hdf5)
        return 0;
    if (ft_view_read(view, bytes, start, &attempt->error) < 0)
        return -1;
    if (!allows(attempt, true))
        return ft_error_set(&attempt->error, 0, "another process has opened it");
    if (ft_sys_fstat(attempt->fd, &status) < 0 ||
        ft_io_write(attempt->fd, bytes, start.end - offset, offset) < 0)
        return ft_error_set(&attempt->error, errno, "cannot write it");
    futimens(attempt->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim});
    return 0;
}

static int mend_source(struct ft_attempt *attempt, int record_fd)
{
    struct ft_view *view = &attempt->view;
    const char *blocked;

    attempt->fingerprint = ft_publish_fingerprint(attempt->record.path);
    if (ft_view_open(view, attempt->stem, attempt->fd, attempt->entry.commits + 2,
                     &attempt->error) < 0)
        return -1;
    if (view->header.fault || view->header.epoch != attempt->record.identity ||
        (int64_t)view->header.commit.number != attempt->entry.commits + 1 ||
        ft_attempt_was_changed_by_others(attempt))
        return ft_error_set(&attempt->error, 0, "it has changed since it was copied");
    blocked = obstacle(attempt, record_fd);
    if (blocked == IN_USE && attempt->rescue->occasion == FT_ON_DEATH)
        return ft_error_set(&attempt->error, 0, "another process has it open");
    attempt->entry.source_unsound = blocked != NULL;
    if (attempt->entry.source_unsound)
        return 0;
    if (!ft_view_differs(view))
        return mend_superblock(attempt);
    if (roll_back(attempt) < 0)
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
    else
        ft_attempt_remember_source(attempt);
    ft_io_close(&record_fd);
}
