#include "tools/rescue/look.h"

#include <errno.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/path.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/rescue/entry.h"
#include "tools/rescue/others.h"
#include "tools/rescue/plan.h"
#include "tools/rescue/pool.h"
#include "tools/rescue/unclosed.h"

/* One hang of the verifier costs the whole deadline. Later ones cost a small part of it, and after
 * a few it is no longer asked. */
enum { MOST_HANGS = 4, LATER_SHARE = 20 };

int ft_look_open(struct ft_attempt *attempt)
{
    const struct ft_record *record = &attempt->record;
    struct stat status;

    if (record->flags & FT_RECORD_MIRROR) {
        attempt->fd =
            ft_io_open_own(ft_format("%s.data", attempt->stem), O_RDONLY, &attempt->error);
        return attempt->fd < 0 ? -1 : 0;
    }
    if (!ft_rescue_may(attempt->rescue)->changes_sources)
        attempt->fd = ft_sys_open(record->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    else if ((attempt->hold = ft_holds_take(&attempt->rescue->holds, record->path)))
        attempt->fd = attempt->hold->fd;
    if (attempt->hold)
        attempt->hold->users++;
    if (attempt->fd < 0)
        return ft_error_set(&attempt->error, errno, "cannot open it");
    if (ft_sys_fstat(attempt->fd, &status) < 0 || status.st_ino != record->inode ||
        !S_ISREG(status.st_mode)) {
        ft_error_set(&attempt->error, 0, "another file has taken its place");
        attempt->error.code = ENOENT;
        return -1;
    }
    if (record->flags & FT_RECORD_SPANS)
        ft_shared_disk_read_through(attempt->fd);
    return 0;
}

void ft_look_close(struct ft_attempt *attempt)
{
    ft_view_close(&attempt->view);
    if (attempt->hold)
        attempt->hold->users--;
    else
        ft_io_close(&attempt->fd);
}

static enum ft_moment moment_of(const struct ft_commit *commit)
{
    if (commit->flags & FT_COMMIT_CLOSED)
        return FT_AT_CLOSE;
    if (!(commit->flags & FT_COMMIT_FINAL))
        return FT_AT_FLUSH;
    return commit->flags & FT_COMMIT_UNCHANGED ? FT_AT_IDLE_LAST_FLUSH : FT_AT_LAST_FLUSH;
}

/* Starts the evidence anew, from the record and from the last commit below BEFORE. */
static void read_journal(struct ft_attempt *attempt, uint64_t before)
{
    const struct ft_segment_header *header = &attempt->view.header;
    const struct ft_record *record = &attempt->record;
    struct ft_evidence *evidence = &attempt->evidence;
    char boot[FT_BOOT_SIZE];

    *evidence = (struct ft_evidence){
        .is_mirror = record->flags & FT_RECORD_MIRROR,
        .may_be_part = record->flags & FT_RECORD_MAYBE_PART,
        .has_no_structure = !ft_record_has_structure(record),
        .is_in_place = (record->flags & FT_RECORD_IN_PLACE) && attempt->hold &&
                       !attempt->writers.only_locks_remain,
        .has_better_copy = evidence->has_better_copy,
    };
    ft_view_close(&attempt->view);
    attempt->fingerprint = ft_publish_fingerprint(record->path);
    if (ft_view_open(&attempt->view, attempt->stem, attempt->fd, before, &attempt->error) < 0) {
        evidence->journal =
            attempt->error.code == ENOENT ? FT_JOURNAL_MISSING : FT_JOURNAL_UNREADABLE;
        return;
    }
    ft_host_boot(boot);
    evidence->journal = FT_JOURNAL_READ;
    evidence->fault = header->fault;
    evidence->mark = ft_record_marked(attempt->stem);
    evidence->moment = moment_of(&header->commit);
    evidence->host_has_rebooted =
        !(record->flags & FT_RECORD_SPANS) && !ft_same(boot, record->boot);
    /* A closed file's journal has nothing to undo, and its stamp shows whether it is this file's.
     */
    evidence->is_of_another_file =
        header->epoch != record->identity && evidence->moment != FT_AT_CLOSE;
    evidence->is_version_before = attempt->view.is_previous;
    evidence->is_torn_version = attempt->view.is_previous && ft_unclosed_may_be_torn(attempt);
}

/* The view keeps the journal's header. */
static int view_as_found(struct ft_attempt *attempt)
{
    struct ft_segment_header header = attempt->view.header;

    ft_view_close(&attempt->view);
    if (ft_view_open_as_found(&attempt->view, attempt->fd, &attempt->error) < 0)
        return -1;
    attempt->view.header = header;
    return 0;
}

static bool is_of_other_format(const struct ft_attempt *attempt)
{
    uint64_t start = 0;

    if (!(attempt->record.flags & FT_RECORD_UNCONFIRMED) || attempt->view.format)
        return false;
    if (!ft_format_of_kind(attempt->record.kind)->may_begin_with_hole)
        return true;
    return ft_io_read(attempt->fd, &start, sizeof start, 0) > 0 && start != 0;
}

/* A copy that is gone is not made again, since the user may have moved or removed it on purpose. */
static bool is_saved_already(const struct ft_attempt *attempt)
{
    const struct ft_entry *earlier = &attempt->earlier;
    const struct ft_evidence *evidence = &attempt->evidence;
    bool is_same_version = ft_same(attempt->entry.basis, earlier->basis);
    bool has_commit = ft_attempt_verdict(attempt).version == FT_VERSION_COMMIT;

    if (earlier->deferred)
        return !evidence->is_in_place && is_same_version && ft_entry_copy_stands(earlier);
    if (!*earlier->destination || earlier->provisional)
        return false;
    if (evidence->is_in_place)
        return (is_same_version || !has_commit) && ft_entry_copy_stands(earlier);
    return is_same_version || (evidence->is_mirror && ft_entry_is_sound(earlier));
}

/* Whether an earlier rescue saved the view's commit, whatever has become of the file since. */
static bool commit_was_saved(const struct ft_attempt *attempt)
{
    const struct ft_entry *earlier = &attempt->earlier;
    bool was_copied = *earlier->destination && !attempt->evidence.is_in_place;

    return ft_attempt_verdict(attempt).version == FT_VERSION_COMMIT &&
           ft_same(ft_entry_basis(attempt), earlier->basis) && !earlier->provisional &&
           (was_copied || ft_entry_is_sound(earlier));
}

int ft_look(struct ft_attempt *attempt)
{
    struct ft_evidence *evidence = &attempt->evidence;
    struct ft_rescue *rescue = attempt->rescue;
    enum ft_version version;
    bool was_saved;

    read_journal(attempt, FT_VIEW_LATEST);
    if (attempt->view.merge && !attempt->writers.at_large && !ft_rescue_may(rescue)->is_independent)
        ft_merge_settle(attempt->view.merge);
    was_saved = commit_was_saved(attempt);
    evidence->was_changed_by_others = ft_others_changed(attempt);
    /* A journal may be readable at the next try, unless it is of no use by then anyway. */
    if (evidence->journal == FT_JOURNAL_UNREADABLE && !evidence->was_changed_by_others)
        return -1;
    version = ft_attempt_verdict(attempt).version;
    if (version == FT_VERSION_FOREIGN && view_as_found(attempt) < 0)
        return -1;

    /* Bytes as found compete with an earlier copy of that kind, and never with a sound one. */
    if (version != FT_VERSION_COMMIT && attempt->earlier.as_found) {
        evidence->has_better_copy = true;
        attempt->earlier = *attempt->earlier.as_found;
    }
    evidence->has_better_copy |= ft_map_get(&rescue->mirrored, ft_key(attempt->record.path));
    attempt->entry.basis = ft_entry_basis(attempt);
    evidence->is_empty = attempt->view.length == 0;
    evidence->is_of_other_format = is_of_other_format(attempt);
    evidence->is_saved_already =
        is_saved_already(attempt) || (was_saved && evidence->was_changed_by_others);
    return 0;
}

void ft_look_at_commit(struct ft_attempt *attempt, uint64_t before)
{
    read_journal(attempt, before);
    attempt->evidence.was_changed_by_others = ft_others_changed(attempt);
}

int ft_look_at_saved_commit(struct ft_attempt *attempt)
{
    uint64_t number = attempt->entry.commits + 1;

    ft_look_at_commit(attempt, number + 1);
    if (attempt->evidence.journal != FT_JOURNAL_READ)
        return -1;
    if (ft_attempt_verdict(attempt).version != FT_VERSION_COMMIT ||
        attempt->view.header.commit.number != number)
        return ft_error_set(&attempt->error, 0, "it has changed since it was copied");
    return 0;
}

static const char *why_not_to_verify(const struct ft_attempt *attempt)
{
    if (attempt->evidence.has_no_structure)
        return "it is raw external storage";
    if (attempt->rescue->verifier.hangs >= MOST_HANGS)
        return "HDF5 hung on other files";
    return NULL;
}

int ft_look_through_verifier(struct ft_attempt *attempt, int fd, const char *path)
{
    struct ft_rescue *rescue = attempt->rescue;
    struct ft_verifier *verifier = ft_pool_verifier(rescue);
    int64_t patience =
        FT_WAIT_VERIFIER(rescue->timeout) / (rescue->verifier.hangs ? LATER_SHARE : 1);
    const char *excuse = why_not_to_verify(attempt);
    struct ft_answer answer = {.finding = FT_FOUND_UNKNOWN};
    int failure;

    ft_pool_unlock();
    if (fd == attempt->fd && (attempt->record.flags & FT_RECORD_SPANS))
        ft_shared_disk_forget(fd);
    if (!excuse)
        ft_verifier_ask(verifier, path, FT_VERIFY_WALK, attempt->record.library_version);
    failure = ft_sys_fsync(fd) < 0 ? errno : 0;
    if (!excuse) {
        answer = ft_verifier_answer(verifier, patience);
        attempt->entry.references = verifier->references;
        attempt->entry.storage = verifier->storage;
    }
    ft_pool_lock();

    attempt->evidence.finding = answer.finding;
    attempt->evidence.gap = answer.gap;
    attempt->evidence.objection = excuse ? excuse : ft_text(answer.reason);
    return failure ? ft_error_set(&attempt->error, failure, "cannot write %s", path) : 0;
}

static bool open_commit_before(struct ft_attempt *attempt, struct ft_view *older)
{
    const struct ft_segment_header *header = &attempt->view.header;
    struct ft_error ignored;

    if (ft_view_open(older, attempt->stem, attempt->fd, header->commit.number, &ignored) < 0)
        return false;
    if (!older->header.fault && older->header.epoch == header->epoch &&
        !(older->is_previous && ft_unclosed_may_be_torn(attempt)))
        return true;
    ft_view_close(older);
    return false;
}

bool ft_look_for_older(struct ft_attempt *attempt, struct ft_view *older)
{
    struct ft_error ignored;

    if (!ft_attempt_verdict(attempt).wants_older)
        return false;
    if (open_commit_before(attempt, older))
        return true;
    return ft_plan_tries_as_found(&attempt->evidence, ft_rescue_may(attempt->rescue)) &&
           ft_view_differs(&attempt->view) &&
           ft_view_open_as_found(older, attempt->fd, &ignored) == 0;
}

void ft_look_at_older(struct ft_attempt *attempt, const struct ft_view *older)
{
    struct ft_evidence *evidence = &attempt->evidence;
    struct ft_verdict rejected = ft_attempt_verdict(attempt);
    bool is_commit = older->segment_fd >= 0;

    if (rejected.is_unproved)
        ft_entry_note(attempt, rejected.doubt);
    else if (is_commit)
        ft_entry_note(attempt,
                      ft_format("a later commit failed verification: %s", evidence->objection));
    ft_view_close(&attempt->view);
    attempt->view = *older;
    evidence->moment = moment_of(&older->header.commit);
    evidence->is_last_resort = !is_commit;
    evidence->finding = FT_FOUND_NOTHING_YET;
}
