#include "tools/rescue/judge.h"

#define CHANGED "something else has changed it since the job wrote it"

/* A mirror's journal is synced, and only the guardian writes the mirror. */
static const char *why_journal_is_not_the_files(const struct ft_evidence *evidence)
{
    if (evidence->fault || evidence->is_mirror)
        return NULL;
    if (evidence->host_has_rebooted)
        return "the host has rebooted since, so its journal proves nothing";
    if (evidence->mark)
        return ft_fault_explain(evidence->mark);
    if (evidence->is_of_another_file)
        return "its journal is not the one that its record names";
    if (evidence->is_torn_version)
        return "it was being written anew and had no commit yet, and an earlier job had left the "
               "version before open";
    return NULL;
}

static const char *why_foreign(const struct ft_evidence *evidence)
{
    if (evidence->journal == FT_JOURNAL_NOT_KEPT)
        return "it matches FTSHIM_INCLUDE, and was copied as it was";
    if (evidence->journal == FT_JOURNAL_MISSING)
        return "its journal is missing";
    if (evidence->journal == FT_JOURNAL_READ && why_journal_is_not_the_files(evidence))
        return why_journal_is_not_the_files(evidence);
    if (evidence->was_changed_by_others)
        return evidence->is_in_place ? CHANGED ", so it was not rolled back" : CHANGED;
    if (evidence->journal == FT_JOURNAL_UNREADABLE)
        return "its journal cannot be read";
    return NULL;
}

static const char *why_no_commit(const struct ft_evidence *evidence)
{
    if (evidence->fault)
        return ft_fault_explain(evidence->fault);
    if (evidence->is_last_resort)
        return "its last commit failed verification, so it was copied as it was found";
    return NULL;
}

static enum ft_version version_of(const struct ft_evidence *evidence)
{
    if (why_foreign(evidence) || evidence->changed_during_check)
        return FT_VERSION_FOREIGN;
    return why_no_commit(evidence) ? FT_VERSION_AS_FOUND : FT_VERSION_COMMIT;
}

/* The first doubt that applies, leaving aside what the verifier found. */
static const char *doubt_of(const struct ft_evidence *evidence)
{
    if (evidence->sync_failed)
        return "its disk reported a failed write when it was synced";
    if (why_foreign(evidence))
        return why_foreign(evidence);
    if (why_no_commit(evidence))
        return why_no_commit(evidence);
    if (evidence->obstacle)
        return evidence->obstacle;
    if (evidence->changed_during_check)
        return "another process began to write it before it was verified";
    return NULL;
}

/* A last flush is made by a process that has just failed, so it counts only once it is checked. A
 * gap means that the verifier did find its structure right. */
static bool lacks_proof(const struct ft_evidence *evidence)
{
    bool is_unchecked = evidence->finding == FT_FOUND_NOTHING_YET ||
                        (evidence->finding == FT_FOUND_UNKNOWN && !evidence->gap);

    return evidence->moment == FT_AT_LAST_FLUSH && is_unchecked && !evidence->has_no_structure;
}

static enum ft_file_state state_of(const struct ft_evidence *evidence, bool is_in_doubt)
{
    if (evidence->finding == FT_FOUND_DAMAGED)
        return evidence->may_be_part ? FT_FILE_UNVERIFIED : FT_FILE_DAMAGED;
    if (is_in_doubt)
        return FT_FILE_UNVERIFIED;
    /* The program may have gone on with a file since it was mirrored. */
    if (evidence->is_mirror || evidence->moment == FT_AT_FLUSH)
        return FT_FILE_ROLLED_BACK;
    return evidence->moment == FT_AT_CLOSE ? FT_FILE_CLOSED : FT_FILE_FLUSHED;
}

struct ft_verdict ft_judge(const struct ft_evidence *evidence)
{
    struct ft_verdict verdict = {.version = version_of(evidence),
                                 .is_verified = evidence->finding == FT_FOUND_SOUND,
                                 .doubt = doubt_of(evidence)};

    if (!verdict.doubt) {
        verdict.is_unproved = lacks_proof(evidence);
        verdict.wants_older = verdict.is_unproved || evidence->finding == FT_FOUND_DAMAGED;
    }
    if (verdict.is_unproved)
        verdict.doubt =
            ft_format("its last flush could not be verified: %s", ft_text(evidence->objection));
    verdict.state = state_of(evidence, verdict.doubt != NULL);
    verdict.is_exact = !verdict.doubt && verdict.state != FT_FILE_DAMAGED;
    return verdict;
}

struct ft_entry ft_entry_new(int64_t rank, const char *host, const char *source)
{
    struct ft_entry entry;

    ft_json_blank(&ft_entry_schema, &entry);
    entry.rank = rank < 0 ? FT_NONE : rank;
    entry.host = ft_text_as_utf8(host);
    entry.source = ft_text(source);
    ft_judge_record(&entry, (struct ft_verdict){.state = FT_FILE_LOST});
    return entry;
}

void ft_judge_record(struct ft_entry *entry, struct ft_verdict verdict)
{
    entry->state = verdict.state;
    entry->verified = verdict.is_verified;
}

void ft_judge_by_part(struct ft_entry *entry, const struct ft_entry *part)
{
    entry->own_state = entry->state;
    entry->state = FT_FILE_UNVERIFIED;
    entry->reason = ft_text_as_utf8(
        ft_format("it refers to %s, which is %s", part->source, ft_file_state_words[part->state]));
}

void ft_judge_without_parts(struct ft_entry *entry)
{
    if (!entry->own_state)
        return;
    entry->state = entry->own_state;
    entry->own_state = FT_FILE_UNKNOWN;
    entry->reason = ft_text("");
}
