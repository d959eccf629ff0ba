#include "tools/rescue/in_place.h"

#include <errno.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "store/rollback.h"
#include "tools/rescue/entry.h"
#include "tools/rescue/look.h"
#include "tools/rescue/names.h"
#include "tools/rescue/others.h"
#include "tools/support/process.h"

static const char IN_USE[] = "another process has it open, so it was not rolled back";

/* The opening itself may be the only change since the commit. */
static bool is_left_open(const struct ft_attempt *attempt)
{
    struct ft_corrections now;

    return attempt->view.corrections.is_refused ||
           (ft_format_find_marks(attempt->fd, &now) == 0 && now.is_refused);
}

static bool differs_from_view(struct ft_attempt *attempt)
{
    struct ft_view *view = &attempt->view;

    return view->entry_count || is_left_open(attempt) || ft_view_differs(view);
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
    bool is_stopped = ft_rescue_may(attempt->rescue)->ranks == FT_RANKS_STOPPED;
    bool is_last_flush = ft_attempt_verdict(attempt).version == FT_VERSION_COMMIT &&
                         (attempt->view.header.commit.flags & FT_COMMIT_FINAL);

    return is_stopped && is_last_flush && !attempt->writers.parallel && !attempt->view.entry_count;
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
                             : ft_others_undone_stem(attempt, attempt->view.header.commit.number);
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
        !(attempt->view.merge && (attempt->view.header.commit.flags & FT_COMMIT_FINAL)) &&
        took_anything_out(attempt, undone);
    return 0;
}

/* The verifier opens the file by its name, and so can anyone else meanwhile. */
static void verify(struct ft_attempt *attempt)
{
    struct ft_evidence *evidence = &attempt->evidence;
    const char *path = attempt->record.path;

    attempt->fingerprint = ft_publish_fingerprint(path);
    ft_hold_admit_others(attempt->hold);
    /* The kernel reports a lost write once, so another attempt would only seem to do better. */
    evidence->sync_failed = ft_look_through_verifier(attempt, attempt->fd, path) < 0;
    evidence->changed_during_check = attempt->fingerprint != ft_publish_fingerprint(path);
    if (evidence->changed_during_check) {
        evidence->finding = FT_FOUND_UNKNOWN;
        evidence->objection = "it was in use";
    }
}

static bool needs_rollback(struct ft_attempt *attempt)
{
    bool may_yet_differ = attempt->view.merge && attempt->writers.at_large;

    return ft_attempt_verdict(attempt).version != FT_VERSION_FOREIGN &&
           (may_yet_differ || differs_from_view(attempt));
}

/* Makes the file equal to the view, or else says in the evidence what stood in the way. */
static int roll_back_if_free(struct ft_attempt *attempt, int record_fd)
{
    struct ft_evidence *evidence = &attempt->evidence;
    bool has_begun;

    evidence->obstacle = obstacle(attempt, record_fd);
    if (evidence->obstacle || roll_back(attempt) == 0)
        return 0;
    if (attempt->error.code != ECANCELED)
        return -1;
    has_begun = !attempt->fingerprint;
    evidence->obstacle = has_begun ? "another process opened it while it was being rolled back, so "
                                     "that was left unfinished"
                                   : IN_USE;
    return 0;
}

static int mend(struct ft_attempt *attempt, int record_fd)
{
    struct ft_view older;

    for (;;) {
        if (needs_rollback(attempt) && roll_back_if_free(attempt, record_fd) < 0)
            return -1;
        if (attempt->evidence.obstacle) {
            attempt->entry.deferred = attempt->rescue->unfinished = true;
            return 0;
        }
        verify(attempt);
        if (!ft_look_for_older(attempt, &older))
            break;
        ft_look_at_older(attempt, &older);
    }
    if (attempt->view.merge) /* the fence hides the commits that were stepped back from */
        attempt->entry.basis = ft_entry_basis(attempt);
    return 0;
}

/* That is the copy which was made while a silent host might still have written the file. */
static void remove_stand_in(const struct ft_entry *earlier)
{
    if (earlier->deferred && !ft_same(earlier->destination, earlier->source) &&
        ft_entry_copy_stands(earlier))
        unlink(earlier->destination);
}

int ft_in_place_mend(struct ft_attempt *attempt)
{
    struct ft_record record;
    char name[PATH_MAX];
    int record_fd = ft_record_open(attempt->stem, O_RDWR, &record, &attempt->error);
    bool needs_record = ft_attempt_verdict(attempt).version != FT_VERSION_FOREIGN;
    int result = record_fd < 0 && needs_record ? -1 : mend(attempt, record_fd);

    ft_io_close(&record_fd);
    /* Its name is then not given to a file from the fast path. */
    if (ft_path_below(attempt->record.path, attempt->rescue->target))
        ft_names_choose(attempt, name);
    if (result == 0)
        ft_entry_describe(attempt, attempt->record.path);
    if (result == 0 && ft_entry_is_sound(&attempt->entry))
        remove_stand_in(&attempt->earlier);
    return result;
}

/* Clears the mark that says that the file is open. The file keeps its time, by which a later
 * attempt knows it for the job's. */
static int unmark(struct ft_attempt *attempt)
{
    struct ft_view *view = &attempt->view;
    uint64_t offset = view->corrections.mark_offset;
    struct ft_range mark = {offset, ft_min(offset + view->corrections.mark_length, view->length)};
    char bytes[FT_LONGEST_MARK];
    struct stat status;

    if (!view->corrections.mark_length)
        return 0;
    if (ft_view_read(view, bytes, mark, &attempt->error) < 0)
        return -1;
    if (!allows(attempt, true))
        return ft_error_set(&attempt->error, 0, "another process has opened it");
    if (ft_sys_fstat(attempt->fd, &status) < 0 ||
        ft_io_write(attempt->fd, bytes, mark.end - offset, offset) < 0)
        return ft_error_set(&attempt->error, errno, "cannot write it");
    futimens(attempt->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim});
    return 0;
}

static int mend_source(struct ft_attempt *attempt, int record_fd)
{
    struct ft_view *view = &attempt->view;
    const char *blocked;

    if (ft_look_at_saved_commit(attempt) < 0)
        return -1;
    blocked = obstacle(attempt, record_fd);
    if (blocked && ft_same(blocked, IN_USE) &&
        ft_rescue_may(attempt->rescue)->ranks == FT_RANKS_GONE)
        return ft_error_set(&attempt->error, 0, "another process has it open");
    attempt->entry.source_unsound = blocked != NULL;
    if (attempt->entry.source_unsound)
        return 0;
    if (!ft_view_differs(view))
        return unmark(attempt);
    if (roll_back(attempt) < 0)
        return -1;
    if (attempt->entry.state == FT_FILE_ROLLED_BACK)
        ft_entry_note(attempt, "its source was rolled back too; on its host, `ftshim snapshot "
                               "--undone` gives that as it was found");
    return 0;
}

void ft_in_place_mend_source(struct ft_attempt *attempt)
{
    struct ft_record record;
    int record_fd = ft_record_open(attempt->stem, O_RDWR, &record, &attempt->error);

    if (record_fd < 0 || mend_source(attempt, record_fd) < 0)
        ft_entry_note(attempt, ft_format("its source is not sound, so do not copy that over it: %s",
                                         attempt->error.text));
    else
        ft_entry_remember_source(attempt);
    ft_io_close(&record_fd);
}
