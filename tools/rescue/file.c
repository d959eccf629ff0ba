/* Deciding what one file needs, and what can be trusted of it. */
#include <errno.h>
#include <string.h>

#include "common/io.h"
#include "common/log.h"
#include "common/path.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/rescue/attempt.h"

enum { MOST_TRIES = 20 };

#define CHANGED "something else has changed it since the job wrote it"

static int open_source(struct ft_attempt *attempt)
{
    const struct ft_record *record = &attempt->record;
    char path[PATH_MAX];
    struct stat status;

    if (record->flags & FT_RECORD_MIRROR) {
        if (ft_path_format(path, &attempt->error, "%s.data", attempt->stem) == 0)
            attempt->fd = ft_io_open_own(path, O_RDONLY, &attempt->error);
        return attempt->fd;
    }
    if (!ft_rescue_follows_failure(attempt->rescue))
        attempt->fd = ft_sys_open(record->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    else if ((attempt->hold = ft_holds_take(&attempt->rescue->holds, record->path)))
        attempt->fd = attempt->hold->fd;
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

static void close_source(struct ft_attempt *attempt)
{
    ft_view_close(&attempt->view);
    if (!attempt->hold)
        ft_io_close(&attempt->fd);
}

static const char *doubt_journal(struct ft_attempt *attempt)
{
    const struct ft_segment_header *header = &attempt->view.header;
    char boot[FT_BOOT_SIZE];

    if (header->fault)
        return ft_fault_explain(header->fault);
    if (attempt->record.flags & FT_RECORD_MIRROR)
        return NULL;
    ft_host_boot(boot);
    if (strcmp(boot, attempt->record.boot) != 0 && !(attempt->record.flags & FT_RECORD_SPANS))
        return "the host has rebooted since, so its journal proves nothing";
    if (ft_record_marked(attempt->stem))
        return ft_fault_explain(ft_record_marked(attempt->stem));
    if (header->epoch != attempt->record.identity)
        return "its journal is not the one that its record names";
    if (attempt->view.is_previous && ft_attempt_previous_may_be_torn(attempt))
        return "it was being written anew and had no commit yet, and an earlier job had left the "
               "version before open";
    return NULL;
}

/* The view keeps the header that says why. */
static int take_as_found(struct ft_attempt *attempt)
{
    struct ft_segment_header header = attempt->view.header;

    attempt->foreign = true;
    ft_view_close(&attempt->view);
    if (ft_view_open_as_found(&attempt->view, attempt->fd, &attempt->error) < 0)
        return -1;
    attempt->view.header = header;
    return 0;
}

static int open_view(struct ft_attempt *attempt)
{
    ft_view_close(&attempt->view);
    attempt->fingerprint = ft_publish_fingerprint(attempt->record.path);
    if (ft_view_open(&attempt->view, attempt->stem, attempt->fd, FT_VIEW_LATEST, &attempt->error) ==
        0)
        attempt->doubt = doubt_journal(attempt);
    else if (attempt->error.code == ENOENT)
        attempt->doubt = "its journal is missing";
    else if (ft_attempt_was_changed_by_others(attempt))
        attempt->doubt = CHANGED;
    else
        return -1;
    if (attempt->view.weave && !attempt->writers.at_large &&
        attempt->rescue->occasion != FT_ON_REQUEST)
        ft_weave_settle(attempt->view.weave);
    return !attempt->doubt || attempt->view.header.fault ? 0 : take_as_found(attempt);
}

static bool was_closed(const struct ft_attempt *attempt)
{
    struct ft_segment_header header;
    struct ft_error ignored;

    return ft_segment_find(attempt->stem, FT_VIEW_LATEST, &header, &ignored) >= 0 &&
           (header.commit.flags & FT_COMMIT_CLOSED);
}

/* What parallel HDF5 has never flushed begins with a hole. */
static bool is_not_hdf5(struct ft_attempt *attempt)
{
    uint32_t flags = attempt->record.flags;
    uint64_t start = 0;

    if (!(flags & FT_RECORD_MAYBE_OTHER) || attempt->view.is_hdf5)
        return false;
    return !(flags & FT_RECORD_MAYBE_STATIC) ||
           (ft_io_read(attempt->fd, &start, sizeof start, 0) > 0 && start);
}

/* What the user has done with a rescued file since is not to be undone. */
static bool is_done(const struct ft_attempt *attempt)
{
    const struct ft_entry *earlier = &attempt->earlier;
    bool same = attempt->entry.basis == earlier->basis;

    if (earlier->deferred && !attempt->is_in_place)
        return same && ft_attempt_copy_stands(earlier);
    if (!*earlier->destination || earlier->deferred || earlier->provisional)
        return false;
    if (attempt->is_in_place)
        return (same || attempt->doubt) && ft_attempt_copy_stands(earlier);
    return same || ((attempt->record.flags & FT_RECORD_MIRROR) && ft_entry_is_sound(earlier));
}

static bool needs_nothing(struct ft_attempt *attempt)
{
    const struct ft_record *record = &attempt->record;

    if (attempt->doubt && attempt->earlier.as_found) {
        attempt->has_better = true;
        attempt->earlier = *attempt->earlier.as_found;
    }
    attempt->entry.basis = ft_attempt_basis(attempt);
    return (attempt->doubt && (record->flags & FT_RECORD_MIRROR)) || is_not_hdf5(attempt) ||
           is_done(attempt);
}

/* Returns 1 if there is nothing to say of the file. */
static int save(struct ft_attempt *attempt)
{
    if (open_view(attempt) < 0)
        return -1;
    attempt->has_better |= ft_map_get(&attempt->rescue->mirrored, ft_key(attempt->record.path));
    if (needs_nothing(attempt))
        return 1;
    if (!attempt->foreign && ft_attempt_was_changed_by_others(attempt)) {
        if (attempt->entry.basis == attempt->earlier.basis &&
            ft_entry_is_sound(&attempt->earlier) && !attempt->earlier.provisional)
            return 1; /* it was saved before its next owner came */
        attempt->doubt = attempt->is_in_place ? CHANGED ", so it was not rolled back" : CHANGED;
        if (take_as_found(attempt) < 0)
            return -1;
        if (needs_nothing(attempt))
            return 1;
    }
    if (attempt->doubt && attempt->rescue->occasion == FT_ON_REQUEST)
        return ft_error_set(&attempt->error, 0, "%s", attempt->doubt); /* a copy would be torn */
    if (attempt->view.length == 0) {
        attempt->entry.reason =
            ft_format("it is empty; %s", ft_fault_explain(FT_FAULT_UNCOMMITTED));
        return 0;
    }
    return attempt->is_in_place ? ft_attempt_mend_in_place(attempt) : ft_attempt_copy(attempt);
}

/* A file has one entry, which is that of its best copy. One that is only as found goes inside it.
 */
static void record_success(struct ft_attempt *attempt)
{
    struct ft_rescue *rescue = attempt->rescue;
    struct ft_entry entry = attempt->entry;
    struct ft_entry *pending = ft_entries_find(rescue->files, entry.host, entry.source);
    const struct ft_entry *other =
        pending ? pending : ft_entries_find(rescue->earlier, entry.host, entry.source);

    if (!ft_entry_is_sound(&entry) && ft_entry_is_sound(other) && ft_attempt_copy_stands(other) &&
        !(attempt->is_in_place && other->source == other->destination)) {
        entry = *other;
        entry.as_found = ft_keep(&attempt->entry, sizeof entry);
    } else if (ft_entry_is_sound(&entry) && entry.mirrored && other && *other->destination &&
               !ft_entry_is_sound(other)) {
        entry.as_found = ft_keep(other, sizeof entry);
    }
    if (pending)
        *pending = entry;
    else
        FT_APPEND(rescue->files, entry);
}

static void record_failure(struct ft_attempt *attempt, bool missing)
{
    struct ft_rescue *rescue = attempt->rescue;
    struct ft_entry *entry = &attempt->entry;

    entry->reason = ft_text_as_utf8(attempt->error.text);
    entry->basis = "";
    entry->recoverable = !missing;
    rescue->unfinished |= !missing;
    /* A copy that was saved before is still the best that there is. */
    if (*attempt->earlier.destination && !missing)
        ft_texts_add(&rescue->problems, entry->reason);
    else if (!*attempt->earlier.destination && attempt->earlier.reason != entry->reason)
        FT_APPEND(rescue->files, *entry);
}

/* If it went to the work directory, its older mirror must not displace it. */
static void note_departure(struct ft_rescue *rescue, const struct ft_record *record)
{
    ft_log_debug("%s was closed, and is no longer there", record->path);
    if (access(ft_format("%s/%s", rescue->target, record->path + record->name_offset), F_OK) == 0)
        ft_map_set(&rescue->present, ft_key(record->path), false);
}

/* Format 2 kept the version before by exchanging the file for an empty one. The record is then that
 * of the empty file, which lies where the version before was to go. */
static bool was_never_exchanged(const struct ft_attempt *attempt)
{
    struct ft_error ignored;
    char path[PATH_MAX];
    struct stat status;

    return ft_record_previous(path, attempt->stem, &ignored) == 0 &&
           ft_sys_lstat(path, &status) == 0 && status.st_ino == attempt->record.inode;
}

void ft_attempt_follow_up(struct ft_rescue *rescue, const char *stem,
                          const struct ft_record *record)
{
    struct ft_attempt attempt = {
        .rescue = rescue, .stem = stem, .record = *record, .fd = -1, .view.segment_fd = -1};
    struct ft_entry *pending = ft_entries_find(rescue->files, record->host, record->path);
    const struct ft_entry *entry =
        pending ? pending : ft_entries_find(rescue->earlier, record->host, record->path);

    if (!entry || !entry->source_unsound)
        return;
    attempt.entry = *entry;
    attempt.entry.source_unsound = false;
    if (open_source(&attempt) == 0) {
        ft_attempt_await_writers(&attempt);
        ft_attempt_mend_source(&attempt);
    }
    if (pending)
        *pending = attempt.entry;
    else if (!attempt.entry.source_unsound)
        FT_APPEND(rescue->amended, attempt.entry);
    close_source(&attempt);
}

/* A file that a silent host may yet write is left where it lies, and gets a sound copy beside it.
 */
static void save_what_is_there(struct ft_attempt *attempt)
{
    bool lies_in_place = (attempt->record.flags & FT_RECORD_IN_PLACE) && attempt->hold;
    int result;

    ft_attempt_await_writers(attempt);
    attempt->is_in_place = lies_in_place && !attempt->writers.only_locks_remain;
    attempt->entry.deferred = lies_in_place && !attempt->is_in_place;
    attempt->rescue->unfinished |= attempt->entry.deferred;
    /* A live writer can give up the commit that is being copied, for a newer one. */
    for (int tries = 0;
         (result = save(attempt)) < 0 && attempt->error.code == ESTALE && tries < MOST_TRIES;
         tries++)
        continue;
    if (result < 0)
        record_failure(attempt, false);
    else if (result == 0)
        record_success(attempt);
}

void ft_attempt_run(struct ft_rescue *rescue, struct ft_lane *lane, const char *stem,
                    const struct ft_record *record)
{
    struct ft_attempt attempt = {.rescue = rescue,
                                 .lane = lane,
                                 .stem = stem,
                                 .record = *record,
                                 .fd = -1,
                                 .view.segment_fd = -1};
    int result;

    ft_attempt_begin(&attempt);
    result = open_source(&attempt);
    if (result < 0 && was_never_exchanged(&attempt)) {
        ft_log_debug("%s was about to be written anew", record->path);
    } else if (result < 0 && attempt.error.code == ENOENT) {
        /* Programs move their closed files with a shell's mv, which the shim does not see. */
        if ((record->flags & FT_RECORD_MIRROR) || was_closed(&attempt))
            note_departure(rescue, record);
        else
            record_failure(&attempt, true);
    } else if (result < 0) {
        record_failure(&attempt, false);
    } else {
        save_what_is_there(&attempt);
    }
    close_source(&attempt);
    ft_progress++;
}
