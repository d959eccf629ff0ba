/* What the report says of a file. */
#include "common/sys.h"
#include "store/publish.h"
#include "tools/rescue/attempt.h"
#include <string.h>

/* With FTSHIM_FAST_PATH, its first name has its folders. Hidden ones are not the user's to look in.
 */
static const char *name_in_tree(const struct ft_rescue *rescue, const struct ft_record *record)
{
    const char *name = record->path + record->tree_offset;
    bool has_folders = record->tree_offset && name[0] != '.' && strchr(name, '/');

    return ft_text(has_folders && !rescue->host->keep_paths ? name : "");
}

void ft_attempt_begin(struct ft_attempt *attempt)
{
    const struct ft_record *record = &attempt->record;
    const struct ft_entry *earlier =
        ft_entries_find(attempt->rescue->earlier, record->host, record->path);

    if (earlier)
        attempt->earlier = *earlier;
    else
        ft_json_blank(&ft_entry_schema, &attempt->earlier);
    attempt->entry = ft_entry_new(record->rank, record->host, record->path);
    attempt->entry.relative = ft_rescue_relative(attempt->rescue, record->path);
    attempt->entry.raw = record->flags & FT_RECORD_RAW;
    attempt->entry.in_tree = name_in_tree(attempt->rescue, record);
}

void ft_attempt_note(struct ft_attempt *attempt, const char *text)
{
    attempt->entry.notes = ft_texts_with(attempt->entry.notes, text);
}

static enum ft_file_state state_of(const struct ft_attempt *attempt)
{
    uint32_t flags = attempt->view.header.commit.flags;

    if (attempt->answer.finding == FT_FOUND_DAMAGED)
        return attempt->record.flags & FT_RECORD_MAYBE_PART ? FT_FILE_UNVERIFIED : FT_FILE_DAMAGED;
    if (attempt->doubt)
        return FT_FILE_UNVERIFIED;
    /* The program may have opened the file again since it was mirrored. */
    if (attempt->record.flags & FT_RECORD_MIRROR)
        return FT_FILE_ROLLED_BACK;
    return flags & FT_COMMIT_CLOSED  ? FT_FILE_CLOSED
           : flags & FT_COMMIT_FINAL ? FT_FILE_FLUSHED
                                     : FT_FILE_ROLLED_BACK;
}

static void add_notes(struct ft_attempt *attempt)
{
    static const struct {
        uint32_t flag;
        const char *text;
    } notes[] = {
        {FT_RECORD_MIRROR, "it comes from the mirror"},
        {FT_RECORD_UNFLUSHED_THREADS, "it was not flushed periodically: the program has several "
                                      "threads, and its HDF5 is not thread-safe"},
        {FT_RECORD_UNFLUSHED_CHILD,
         "it was not flushed periodically: a forked child had it open too"},
        {FT_RECORD_UNFLUSHED_PAGE_BUFFER, "it was not flushed periodically: it has a page buffer"},
        {FT_RECORD_UNFLUSHED_SWMR, "it was not flushed periodically: it was open for SWMR"},
        {FT_RECORD_UNFLUSHED_APART, "it was not flushed periodically: its ranks did not come to a "
                                    "barrier, a collective write or their like at the same point"},
        {FT_RECORD_UNFLUSHED_ROOM, "it was not flushed periodically: its disk was nearly full"},
        {FT_RECORD_NO_PREVIOUS,
         "it was being written anew, and there was no room to keep the version before"},
        {FT_RECORD_MAYBE_PART, "it may be one part of a family or split file"},
    };
    const struct ft_answer *answer = &attempt->answer;

    for (size_t i = 0; i < FT_COUNT(notes); i++)
        if (attempt->record.flags & notes[i].flag)
            ft_attempt_note(attempt, notes[i].text);
    if (attempt->view.weave && ft_weave_is_unmet(attempt->view.weave))
        ft_attempt_note(attempt, "its ranks had not met since their last independent writes, so "
                                 "its last step may lack some ranks' parts");
    if ((attempt->record.flags & FT_RECORD_UNSEEN_FLUSHES) &&
        attempt->entry.state == FT_FILE_ROLLED_BACK)
        ft_attempt_note(attempt, "its HDF5 is linked statically, so the program's own flushes were "
                                 "not commits: the file as it was found may have more");
    if (attempt->view.is_previous)
        ft_attempt_note(
            attempt,
            "it was being written anew and had no commit yet, so this is the version before");
    if (attempt->entry.storage.count && attempt->entry.state == FT_FILE_ROLLED_BACK)
        ft_attempt_note(attempt,
                        "its external storage is as it was last written, which may be later");

    if (answer->finding != FT_FOUND_SOUND)
        ft_attempt_note(attempt, ft_format("its structure %s: %s",
                                           answer->finding == FT_FOUND_DAMAGED ? "failed the check"
                                                                               : "was not checked",
                                           answer->finding ? answer->reason : attempt->doubt));
}

static const char *what_it_may_lack(uint32_t flags)
{
    static const char rows[] =
        "the last rows that were appended to a table, which PyTables still held";
    static const char definitions[] =
        "netCDF definitions and attributes made since its last write of data";
    bool lacks_rows = flags & FT_RECORD_BUFFERED_ROWS;
    bool lacks_definitions = flags & FT_RECORD_BUFFERED_DEFINITIONS;

    return ft_format("%s%s%s", lacks_rows ? rows : "",
                     lacks_rows && lacks_definitions ? ", and " : "",
                     lacks_definitions ? definitions : "");
}

static const char *fingerprint_of(const char *path)
{
    return ft_format("%lx", ft_publish_fingerprint(path));
}

const char *ft_attempt_basis(const struct ft_attempt *attempt)
{
    const struct ft_commit *commit = &attempt->view.header.commit;

    if (attempt->doubt)
        return fingerprint_of(attempt->record.path);
    /* If the ranks go on after a last flush, their next commit has the same number. */
    return ft_format("%lx:%lu%s", attempt->record.identity, commit->number,
                     attempt->view.weave ? ft_format(":%ld", commit->time) : "");
}

void ft_attempt_remember_source(struct ft_attempt *attempt)
{
    bool is_jobs = attempt->hold && !attempt->foreign;

    attempt->entry.source_fingerprint =
        is_jobs ? fingerprint_of(attempt->record.path) : ft_text("");
}

void ft_attempt_describe(struct ft_attempt *attempt, const char *destination)
{
    const struct ft_commit *commit = &attempt->view.header.commit;
    bool damaged = attempt->answer.finding == FT_FOUND_DAMAGED;

    struct ft_entry *entry = &attempt->entry;

    entry->destination = ft_text(destination);
    entry->fingerprint = fingerprint_of(destination);
    entry->state = state_of(attempt);
    entry->verified = attempt->answer.finding == FT_FOUND_SOUND;
    entry->bytes = (int64_t)attempt->view.length;
    entry->mirrored = attempt->record.flags & FT_RECORD_MIRROR;
    entry->source_unsound = ft_entry_is_sound(entry) && entry->state != FT_FILE_CLOSED &&
                            ft_rescue_follows_failure(attempt->rescue) &&
                            !(attempt->record.flags & (FT_RECORD_IN_PLACE | FT_RECORD_MIRROR));
    if (entry->state == FT_FILE_FLUSHED)
        entry->may_lack = what_it_may_lack(attempt->record.flags);
    if (attempt->view.is_previous && ft_entry_is_sound(entry))
        entry->restart_from = entry->destination;
    ft_attempt_remember_source(attempt);
    if (attempt->doubt || damaged)
        entry->reason =
            ft_format("%s%s%s", attempt->doubt ? attempt->doubt : "",
                      attempt->doubt && damaged ? "; " : "", damaged ? attempt->answer.reason : "");
    if (!attempt->doubt && entry->state != FT_FILE_DAMAGED) {
        entry->commit = commit->author == FT_AUTHOR_FTSHIM ? FT_BY_FTSHIM : FT_BY_PROGRAM;
        entry->as_of = commit->flags & FT_COMMIT_FINAL ? ft_wall_time() : commit->time;
        entry->commits = (int64_t)commit->number - 1;
    }
    add_notes(attempt);
}

bool ft_attempt_copy_stands(const struct ft_entry *entry)
{
    uint64_t fingerprint = ft_publish_fingerprint(entry->destination);

    return fingerprint && fingerprint == strtoull(entry->fingerprint, NULL, 16);
}
