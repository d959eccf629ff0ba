#include "tools/rescue/entry.h"

#include "common/sys.h"
#include "store/publish.h"
#include <string.h>

/* With FTSHIM_FAST_PATH, its first name has its folders. Hidden ones are not the user's to look in.
 */
static const char *name_in_tree(const struct ft_rescue *rescue, const struct ft_record *record)
{
    const char *name = record->path + record->tree_offset;
    bool has_folders = record->tree_offset && name[0] != '.' && strchr(name, '/');

    return ft_text(has_folders && !rescue->host->keep_paths ? name : "");
}

void ft_entry_begin(struct ft_attempt *attempt)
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
    attempt->entry.raw = !ft_record_has_structure(record);
    attempt->entry.in_tree = name_in_tree(attempt->rescue, record);
}

void ft_entry_note(struct ft_attempt *attempt, const char *text)
{
    attempt->entry.notes = ft_texts_with(attempt->entry.notes, text);
}

static void note_record_flags(struct ft_attempt *attempt)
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

    for (size_t i = 0; i < FT_COUNT(notes); i++)
        if (attempt->record.flags & notes[i].flag)
            ft_entry_note(attempt, notes[i].text);
}

static void note_version(struct ft_attempt *attempt)
{
    bool is_rolled_back = attempt->entry.state == FT_FILE_ROLLED_BACK;

    if (attempt->view.merge && ft_merge_is_unmet(attempt->view.merge))
        ft_entry_note(attempt, "its ranks had not met since their last independent writes, so "
                               "its last step may lack some ranks' parts");
    if (is_rolled_back && (attempt->record.flags & FT_RECORD_UNSEEN_FLUSHES))
        ft_entry_note(attempt, "its HDF5 is linked statically, so the program's own flushes were "
                               "not commits: the file as it was found may have more");
    if (attempt->view.is_previous)
        ft_entry_note(
            attempt,
            "it was being written anew and had no commit yet, so this is the version before");
    if (is_rolled_back && attempt->entry.storage.count)
        ft_entry_note(attempt,
                      "its external storage is as it was last written, which may be later");
}

static void note_check(struct ft_attempt *attempt, const char *doubt)
{
    const struct ft_evidence *evidence = &attempt->evidence;

    if (evidence->finding == FT_FOUND_DAMAGED)
        ft_entry_note(attempt,
                      ft_format("its structure failed the check: %s", evidence->objection));
    else if (evidence->finding != FT_FOUND_SOUND)
        ft_entry_note(attempt, ft_format("its structure was not checked: %s",
                                         evidence->finding ? evidence->objection : doubt));
}

/* It is empty for a sound file. */
static const char *reason_for(const struct ft_evidence *evidence, const char *doubt)
{
    if (evidence->finding != FT_FOUND_DAMAGED)
        return ft_text(doubt);
    return doubt ? ft_format("%s; %s", doubt, evidence->objection) : evidence->objection;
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

const char *ft_entry_basis(const struct ft_attempt *attempt)
{
    const struct ft_commit *commit = &attempt->view.header.commit;

    if (ft_attempt_verdict(attempt).version != FT_VERSION_COMMIT)
        return fingerprint_of(attempt->record.path);
    /* If a parallel file's ranks go on after a last flush, their next commit has its number. */
    if (attempt->view.merge)
        return ft_format("%lx:%lu:%ld", attempt->record.identity, commit->number, commit->time);
    return ft_format("%lx:%lu", attempt->record.identity, commit->number);
}

void ft_entry_remember_source(struct ft_attempt *attempt)
{
    bool is_jobs = attempt->hold && ft_attempt_verdict(attempt).version != FT_VERSION_FOREIGN;

    attempt->entry.source_fingerprint =
        is_jobs ? fingerprint_of(attempt->record.path) : ft_text("");
}

/* Whether the file on the fast path is yet to be made the same as its sound copy. */
static bool needs_source_mended(const struct ft_attempt *attempt)
{
    bool has_source = !(attempt->record.flags & (FT_RECORD_IN_PLACE | FT_RECORD_MIRROR));
    bool was_open = attempt->entry.state != FT_FILE_CLOSED;

    return has_source && was_open && ft_entry_is_sound(&attempt->entry) &&
           ft_rescue_may(attempt->rescue)->changes_sources;
}

void ft_entry_describe(struct ft_attempt *attempt, const char *destination)
{
    const struct ft_commit *commit = &attempt->view.header.commit;
    struct ft_verdict verdict = ft_attempt_verdict(attempt);
    struct ft_entry *entry = &attempt->entry;

    ft_judge_record(entry, verdict);
    entry->reason = reason_for(&attempt->evidence, verdict.doubt);
    entry->destination = ft_text(destination);
    entry->fingerprint = fingerprint_of(destination);
    entry->bytes = (int64_t)attempt->view.length;
    entry->mirrored = attempt->evidence.is_mirror;
    entry->source_unsound = needs_source_mended(attempt);
    ft_entry_remember_source(attempt);
    if (entry->state == FT_FILE_FLUSHED)
        entry->may_lack = what_it_may_lack(attempt->record.flags);
    if (attempt->view.is_previous && ft_entry_is_sound(entry))
        entry->restart_from = entry->destination;
    if (verdict.is_exact) {
        entry->commit = commit->author == FT_AUTHOR_FTSHIM ? FT_BY_FTSHIM : FT_BY_PROGRAM;
        entry->as_of = commit->flags & FT_COMMIT_FINAL ? ft_wall_time() : commit->time;
        entry->commits = (int64_t)commit->number - 1;
    }
    note_record_flags(attempt);
    note_version(attempt);
    note_check(attempt, verdict.doubt);
}

const struct ft_entry *ft_entry_latest(const struct ft_rescue *rescue, const char *host,
                                       const char *source)
{
    const struct ft_entry *pending = ft_entries_find(rescue->files, host, source);

    return pending ? pending : ft_entries_find(rescue->earlier, host, source);
}

bool ft_entry_copy_stands(const struct ft_entry *entry)
{
    uint64_t fingerprint = ft_publish_fingerprint(entry->destination);

    return fingerprint && fingerprint == strtoull(entry->fingerprint, NULL, 16);
}
