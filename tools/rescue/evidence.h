/* What is known about one version of one file. It holds facts, and judge.h draws the conclusions.
 * Zeroed, it describes a file that has no journal and has not been checked. */
#pragma once

#include <stdbool.h>

#include "store/segment.h"
#include "tools/rescue/verify.h"

enum ft_journal_is {
    FT_JOURNAL_NOT_KEPT, /* the file is not one that ftshim follows */
    FT_JOURNAL_MISSING,
    FT_JOURNAL_UNREADABLE,
    FT_JOURNAL_READ,
};

/* What made the commit. */
enum ft_moment {
    FT_AT_FLUSH,           /* a flush or an opening, while the job was healthy */
    FT_AT_LAST_FLUSH,      /* the flush that ftshim made after the failure */
    FT_AT_IDLE_LAST_FLUSH, /* the same, but it found nothing to write */
    FT_AT_CLOSE,
};

struct ft_evidence {
    /* From the record. */
    bool is_mirror;
    bool may_be_part;      /* of a family or split file, which cannot be read alone */
    bool has_no_structure; /* its format has nothing that a verifier could check */

    /* From the journal. */
    enum ft_journal_is journal;
    enum ft_fault fault; /* that its writer stored */
    enum ft_fault mark;  /* that another writer left beside it */
    enum ft_moment moment;
    bool host_has_rebooted;  /* since a journal that is never synced was written */
    bool is_of_another_file; /* its series of commits is not the record's */
    bool is_version_before;  /* the file is being written anew, and the commit is its old version */
    bool is_torn_version;    /* and an earlier job had left that open */

    /* From the file. */
    bool was_changed_by_others;
    bool is_last_resort; /* every commit has been rejected, and these are the bytes as found */

    /* From the attempt to save it. */
    const char *obstacle; /* says what kept it from being rolled back; or NULL */
    bool sync_failed;
    bool changed_during_check;
    enum ft_finding finding;
    enum ft_gap gap;
    const char *objection; /* the verifier's reason for any finding but FT_FOUND_SOUND */

    /* These bear only on what is to be done with it. */
    bool is_in_place; /* it is to be saved where it lies */
    bool is_empty;
    bool is_of_other_format; /* it turned out not to be a file that ftshim protects */
    bool is_saved_already;
    bool has_better_copy; /* a sound copy has the file's name, or is about to */
};
