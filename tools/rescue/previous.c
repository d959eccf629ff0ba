#include "tools/rescue/previous.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/rescue/entry.h"
#include "tools/rescue/look.h"
#include "tools/rescue/names.h"
#include "tools/rescue/staging.h"
#include "tools/rescue/unclosed.h"

/* DESTINATION is empty if the verifier has rejected it. */
static int publish(struct ft_attempt *attempt, struct ft_version_before *version,
                   const char *suffix, struct ft_staging *copy, const char **destination)
{
    struct ft_attempt check = ft_attempt_new(attempt->rescue, attempt->stem, &attempt->record);
    bool is_in_place = attempt->record.flags & FT_RECORD_IN_PLACE;
    struct ft_error *error = &attempt->error;
    char own[PATH_MAX];
    char name[PATH_MAX];
    struct ft_publication publication = {.name = name, .displaces = FT_DISPLACES_OLDER};
    int result = 0;

    snprintf(own, sizeof own, "%s", attempt->record.path);
    ft_verifier_start(&attempt->rescue->verifier);
    version->status.st_mode = attempt->record.mode;
    if ((!is_in_place && ft_names_choose(attempt, own) < 0) ||
        ft_path_extend(name, own, suffix, 0, error) < 0 ||
        ft_staging_write(copy, &version->view, &version->status, name, NULL, error) < 0)
        return -1;
    copy->is_synced = ft_look_through_verifier(&check, copy->fd, copy->path) == 0;
    if (!copy->is_synced) {
        *error = check.error;
        result = -1;
    } else if (check.evidence.finding == FT_FOUND_DAMAGED) {
        ft_entry_note(
            attempt, ft_format("the version before it was not kept: %s", check.evidence.objection));
    } else {
        result = ft_staging_publish(copy, &publication, error);
    }
    ft_staging_discard(copy);
    *destination = ft_text(publication.destination);
    return result;
}

/* The version to restart from is then still the one that the earlier job had. */
static int pass_over(struct ft_attempt *attempt, struct ft_version_before *version)
{
    const struct ft_entry *of_then = &version->of_then;
    struct ft_entry *entry = &attempt->entry;
    const char *destination;
    struct ft_staging copy;

    entry->written_anew = of_then->written_anew || *of_then->previous;
    if (*of_then->previous && access(of_then->previous, F_OK) == 0) {
        entry->previous = of_then->previous;
        entry->previous_xxh128 = of_then->previous_xxh128;
        ft_entry_note(attempt, "the version before it had been left half written by an earlier "
                               "job, so its last closed version is still that job's");
        return 0;
    }
    if (publish(attempt, version, ".unclosed", &copy, &destination) < 0)
        return -1;
    if (*destination)
        ft_entry_note(attempt, ft_format("the version before it had been left open by an earlier "
                                         "job, and may be half written; it is kept as %s",
                                         destination));
    return 0;
}

static int save_version(struct ft_attempt *attempt, struct ft_version_before *version)
{
    struct ft_entry *entry = &attempt->entry;
    const char *destination;
    struct ft_staging copy;

    if (version->was_left_open)
        return pass_over(attempt, version);
    entry->written_anew = true;
    if (publish(attempt, version, ".previous", &copy, &destination) < 0)
        return -1;
    entry->previous = destination;
    entry->previous_xxh128 = *destination ? ft_text(copy.digest) : ft_text("");
    return 0;
}

static void save(struct ft_attempt *attempt, struct ft_version_before *version)
{
    const struct ft_entry *earlier = &attempt->earlier;
    struct ft_entry *entry = &attempt->entry;

    entry->previous_basis = ft_format("%lx", ft_publish_fingerprint(version->path));
    if (ft_same(entry->previous_basis, earlier->previous_basis)) {
        entry->previous = earlier->previous;
        entry->previous_xxh128 = earlier->previous_xxh128;
        entry->written_anew = earlier->written_anew || *earlier->previous;
    } else if (save_version(attempt, version) < 0) {
        entry->previous_basis = ft_text("");
        ft_texts_add(&attempt->rescue->problems,
                     ft_format("could not save the version before %s: %s", entry->source,
                               attempt->error.text));
        attempt->rescue->unfinished = true;
    }
}

/* A file that has gone back to the version before says so already. With FTSHIM_COMMITS=program, the
 * user has said that each flush is a whole checkpoint. */
static void choose_restart(const struct ft_rescue *rescue, struct ft_entry *entry)
{
    bool is_whole = (*entry->restart_from && ft_same(entry->restart_from, entry->destination)) ||
                    (rescue->host->whole_commits && entry->state == FT_FILE_ROLLED_BACK);

    entry->restart_from = entry->written_anew && is_whole ? entry->destination : entry->previous;
}

static bool says_the_same(const struct ft_entry *entry, const struct ft_entry *earlier)
{
    return ft_same(entry->previous_basis, earlier->previous_basis) &&
           ft_same(entry->previous, earlier->previous) &&
           ft_same(entry->restart_from, earlier->restart_from);
}

void ft_previous_save(struct ft_rescue *rescue, const char *stem, const struct ft_record *record)
{
    struct ft_attempt attempt = ft_attempt_new(rescue, stem, record);
    struct ft_version_before version;
    bool is_kept = ft_unclosed_examine(&attempt, &version);
    struct ft_entry *pending;

    if (!is_kept && !(record->flags & FT_RECORD_NO_PREVIOUS))
        return;
    ft_entry_begin(&attempt);
    pending = ft_entries_find(rescue->files, record->host, record->path);
    if (pending || *attempt.earlier.source)
        attempt.entry = pending ? *pending : attempt.earlier;
    else
        attempt.entry.reason = "it is no longer there";
    if (is_kept)
        save(&attempt, &version);
    else
        attempt.entry.written_anew = true;
    ft_io_close(&version.fd);
    if (version.was_left_open)
        attempt.entry.restart_from = attempt.entry.previous;
    else
        choose_restart(rescue, &attempt.entry);
    if (pending)
        *pending = attempt.entry;
    else if (!says_the_same(&attempt.entry, &attempt.earlier))
        FT_APPEND(rescue->files, attempt.entry);
}
