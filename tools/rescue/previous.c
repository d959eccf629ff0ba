/* NAME.previous: the last closed version of a file that was being written anew. */
#include <fcntl.h>
#include <stdio.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/rescue/attempt.h"
#include "tools/rescue/history.h"
#include "tools/rescue/plain.h"

/* The version before, as the shim kept it. */
struct version {
    int fd;
    char path[PATH_MAX];
    struct stat status;
    struct ft_view view;
    bool was_left_open;      /* by an earlier job, so it may be half written */
    struct ft_entry of_then; /* what that job's report says of it; or blank */
};

static bool open_version(struct ft_attempt *attempt, struct version *version)
{
    struct ft_error ignored;
    bool is_older_than_run;

    *version = (struct version){.fd = -1};
    ft_json_blank(&ft_entry_schema, &version->of_then);
    if (ft_record_previous(version->path, attempt->stem, &ignored) < 0 ||
        (version->fd = ft_io_open_own(version->path, O_RDONLY, &ignored)) < 0)
        return false;
    /* Format 2 exchanged the file for an empty one, which may have been cut off half way. */
    if (ft_sys_fstat(version->fd, &version->status) < 0 || !version->status.st_size ||
        ft_view_open_as_found(&version->view, version->fd, &ignored) < 0) {
        ft_io_close(&version->fd);
        return false;
    }
    is_older_than_run = ft_nanoseconds(version->status.st_mtim) < attempt->rescue->host->joined;
    version->was_left_open =
        is_older_than_run && ft_history_left_open(attempt->rescue, &attempt->record, &version->view,
                                                  &version->status, &version->of_then);
    version->was_left_open |= version->view.superblock.cleared_length > 0;
    return true;
}

bool ft_attempt_previous_may_be_torn(struct ft_attempt *attempt)
{
    struct version version;
    bool is_kept = open_version(attempt, &version);

    ft_io_close(&version.fd);
    return is_kept && version.was_left_open && !ft_entry_is_sound(&version.of_then);
}

/* DESTINATION is empty if the verifier has rejected it. */
static int publish(struct ft_attempt *attempt, struct version *version, const char *suffix,
                   struct ft_plain *copy, const char **destination)
{
    struct ft_verifier *verifier = &attempt->rescue->verifier;
    struct ft_error *error = &attempt->error;
    char own[PATH_MAX];
    char name[PATH_MAX];
    struct ft_publication publication = {.name = name, .yields_to_newer = true};
    struct ft_answer answer;
    int result = 0;

    snprintf(own, sizeof own, "%s", attempt->record.path);
    ft_verifier_start(verifier);
    version->status.st_mode = attempt->record.mode;
    if ((!(attempt->record.flags & FT_RECORD_IN_PLACE) &&
         ft_attempt_choose_name(attempt, own) < 0) ||
        ft_path_extend(name, own, suffix, 0, error) < 0 ||
        ft_plain_stage(copy, &version->view, &version->status, name, error) < 0)
        return -1;
    ft_verifier_ask(verifier, copy->temporary, FT_VERIFY_WALK, attempt->record.hdf5_version);
    answer = ft_verifier_answer(verifier, FT_WAIT_VERIFIER(attempt->rescue->timeout) /
                                              (verifier->hangs ? 20 : 1));
    if (answer.finding == FT_FOUND_DAMAGED)
        ft_attempt_note(attempt,
                        ft_format("the version before it was not kept: %s", answer.reason));
    else
        result = ft_publish(copy->temporary, &publication, error);
    ft_sys_unlink(copy->temporary);
    *destination = ft_text(publication.destination);
    return result;
}

/* The version to restart from is then still the one that the earlier job had. */
static int pass_over(struct ft_attempt *attempt, struct version *version)
{
    const struct ft_entry *of_then = &version->of_then;
    struct ft_entry *entry = &attempt->entry;
    const char *destination;
    struct ft_plain copy;

    entry->written_anew = of_then->written_anew || *of_then->previous;
    if (*of_then->previous && access(of_then->previous, F_OK) == 0) {
        entry->previous = of_then->previous;
        entry->previous_xxh128 = of_then->previous_xxh128;
        ft_attempt_note(attempt, "the version before it had been left half written by an earlier "
                                 "job, so its last closed version is still that job's");
        return 0;
    }
    if (publish(attempt, version, ".unclosed", &copy, &destination) < 0)
        return -1;
    if (*destination)
        ft_attempt_note(attempt, ft_format("the version before it had been left open by an earlier "
                                           "job, and may be half written; it is kept as %s",
                                           destination));
    return 0;
}

static int save_version(struct ft_attempt *attempt, struct version *version)
{
    struct ft_entry *entry = &attempt->entry;
    const char *destination;
    struct ft_plain copy;

    if (version->was_left_open)
        return pass_over(attempt, version);
    entry->written_anew = true;
    if (publish(attempt, version, ".previous", &copy, &destination) < 0)
        return -1;
    entry->previous = destination;
    entry->previous_xxh128 = *destination ? ft_text(copy.digest) : ft_text("");
    return 0;
}

static void save(struct ft_attempt *attempt, struct version *version)
{
    const struct ft_entry *earlier = &attempt->earlier;
    struct ft_entry *entry = &attempt->entry;

    entry->previous_basis = ft_format("%lx", ft_publish_fingerprint(version->path));
    if (entry->previous_basis == earlier->previous_basis) {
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
    bool is_whole = (*entry->restart_from && entry->restart_from == entry->destination) ||
                    (rescue->host->whole_commits && entry->state == FT_FILE_ROLLED_BACK);

    entry->restart_from = entry->written_anew && is_whole ? entry->destination : entry->previous;
}

static bool says_the_same(const struct ft_entry *entry, const struct ft_entry *earlier)
{
    return entry->previous_basis == earlier->previous_basis &&
           entry->previous == earlier->previous && entry->restart_from == earlier->restart_from;
}

void ft_attempt_save_previous(struct ft_rescue *rescue, const char *stem,
                              const struct ft_record *record)
{
    struct ft_attempt attempt = {.rescue = rescue, .stem = stem, .record = *record, .fd = -1};
    struct version version;
    bool is_kept = open_version(&attempt, &version);
    struct ft_entry *pending;

    if (!is_kept && !(record->flags & FT_RECORD_NO_PREVIOUS))
        return;
    ft_attempt_begin(&attempt);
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
