#include "tools/rescue/act.h"

#include <errno.h>

#include "common/io.h"
#include "common/log.h"
#include "common/sys.h"
#include "tools/rescue/copy.h"
#include "tools/rescue/entry.h"
#include "tools/rescue/in_place.h"
#include "tools/rescue/look.h"
#include "tools/rescue/plan.h"
#include "tools/rescue/writers.h"

enum { MOST_TRIES = 20 };

enum outcome { FAILED = -1, SAVED = 0, NOTHING_TO_SAY = 1 };

static enum outcome look_and_act(struct ft_attempt *attempt)
{
    if (ft_look(attempt) < 0)
        return FAILED;
    switch (ft_plan_step(&attempt->evidence, ft_rescue_may(attempt->rescue))) {
    case FT_STEP_NONE:
        break;
    case FT_STEP_REFUSE:
        return ft_error_set(&attempt->error, 0, "%s", ft_attempt_verdict(attempt).doubt);
    case FT_STEP_LIST_AS_EMPTY:
        attempt->entry.reason =
            ft_format("it is empty; %s", ft_fault_explain(FT_FAULT_UNCOMMITTED));
        return SAVED;
    case FT_STEP_COPY:
        return ft_copy_attempt(attempt);
    case FT_STEP_MEND_IN_PLACE:
        return ft_in_place_mend(attempt);
    }
    return NOTHING_TO_SAY;
}

/* Whether OTHER is a sound copy that this attempt has not replaced. */
static bool is_sound_and_apart(const struct ft_attempt *attempt, const struct ft_entry *other)
{
    if (!other || !ft_entry_is_sound(other) || !ft_entry_copy_stands(other))
        return false;
    return !(attempt->evidence.is_in_place && ft_same(other->source, other->destination));
}

/* A file has one entry, which is that of its best copy. A worse one goes inside it. */
static void record_success(struct ft_attempt *attempt)
{
    struct ft_rescue *rescue = attempt->rescue;
    struct ft_entry entry = attempt->entry;
    struct ft_entry *pending = ft_entries_find(rescue->files, entry.host, entry.source);
    const struct ft_entry *other = ft_entry_latest(rescue, entry.host, entry.source);
    bool other_is_unsound_copy = other && *other->destination && !ft_entry_is_sound(other);

    if (!ft_entry_is_sound(&entry) && is_sound_and_apart(attempt, other)) {
        entry = *other;
        entry.as_found = ft_keep(&attempt->entry, sizeof entry);
    } else if (ft_entry_is_sound(&entry) && entry.mirrored && other_is_unsound_copy) {
        entry.as_found = ft_keep(other, sizeof entry);
    }
    if (pending)
        *pending = entry;
    else
        FT_APPEND(rescue->files, entry);
}

/* A copy that was saved before is still the best that there is, so it keeps its entry. */
static void record_failure(struct ft_attempt *attempt, bool is_gone)
{
    struct ft_rescue *rescue = attempt->rescue;
    struct ft_entry *entry = &attempt->entry;
    bool has_copy = *attempt->earlier.destination;

    entry->reason = ft_text_as_utf8(attempt->error.text);
    entry->basis = "";
    entry->recoverable = !is_gone;
    rescue->unfinished |= !is_gone;
    if (has_copy && !is_gone)
        ft_texts_add(&rescue->problems, entry->reason);
    else if (!has_copy && !ft_same(attempt->earlier.reason, entry->reason))
        FT_APPEND(rescue->files, *entry);
}

static void save(struct ft_attempt *attempt)
{
    enum outcome outcome;
    int tries = 0;

    /* A file that a silent host may yet write is left where it lies, with a sound copy beside it.
     */
    ft_writers_await(attempt);
    if (attempt->hold && (attempt->record.flags & FT_RECORD_IN_PLACE) &&
        attempt->writers.only_locks_remain)
        attempt->entry.deferred = attempt->rescue->unfinished = true;

    /* A live writer can give up the commit that is being copied, for a newer one. */
    do
        outcome = look_and_act(attempt);
    while (outcome == FAILED && attempt->error.code == ESTALE && tries++ < MOST_TRIES);
    if (outcome == FAILED)
        record_failure(attempt, false);
    else if (outcome == SAVED)
        record_success(attempt);
}

static bool was_closed(const struct ft_attempt *attempt)
{
    struct ft_segment_header header;
    struct ft_error ignored;

    return ft_segment_find(attempt->stem, FT_VIEW_LATEST, &header, &ignored) >= 0 &&
           (header.commit.flags & FT_COMMIT_CLOSED);
}

/* Programs move their closed files with a shell's mv, which the shim does not see. If a file went
 * to the work directory, its older mirror must not displace it. */
static void deal_with_missing(struct ft_attempt *attempt)
{
    const struct ft_record *record = &attempt->record;
    struct ft_rescue *rescue = attempt->rescue;

    if (!(record->flags & FT_RECORD_MIRROR) && !was_closed(attempt)) {
        record_failure(attempt, true);
        return;
    }
    ft_log_debug("%s was closed, and is no longer there", record->path);
    if (access(ft_format("%s/%s", rescue->target, record->path + record->name_offset), F_OK) == 0)
        ft_map_set(&rescue->present, ft_key(record->path), false);
}

/* Store format 2 kept the version before by exchanging the file for an empty one. If that was cut
 * off, the record is that of the empty file, which lies where the version before was to go. */
static bool was_never_exchanged(const struct ft_attempt *attempt)
{
    struct ft_error ignored;
    char path[PATH_MAX];
    struct stat status;

    return ft_record_previous(path, attempt->stem, &ignored) == 0 &&
           ft_sys_lstat(path, &status) == 0 && status.st_ino == attempt->record.inode;
}

void ft_act_on_file(struct ft_rescue *rescue, const char *stem, const struct ft_record *record)
{
    struct ft_attempt attempt = ft_attempt_new(rescue, stem, record);

    ft_entry_begin(&attempt);
    if (ft_look_open(&attempt) == 0)
        save(&attempt);
    else if (was_never_exchanged(&attempt))
        ft_log_debug("%s was about to be written anew", record->path);
    else if (attempt.error.code == ENOENT)
        deal_with_missing(&attempt);
    else
        record_failure(&attempt, false);
    ft_look_close(&attempt);
    ft_progress++;
}

void ft_act_on_source(struct ft_rescue *rescue, const char *stem, const struct ft_record *record)
{
    struct ft_attempt attempt = ft_attempt_new(rescue, stem, record);
    struct ft_entry *pending = ft_entries_find(rescue->files, record->host, record->path);
    const struct ft_entry *entry = ft_entry_latest(rescue, record->host, record->path);

    if (!entry || !entry->source_unsound)
        return;
    attempt.entry = *entry;
    attempt.entry.source_unsound = false;
    if (ft_look_open(&attempt) == 0) {
        ft_writers_await(&attempt);
        ft_in_place_mend_source(&attempt);
    }
    if (pending)
        *pending = attempt.entry;
    else if (!attempt.entry.source_unsound)
        FT_APPEND(rescue->amended, attempt.entry);
    ft_look_close(&attempt);
}
