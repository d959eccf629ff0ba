/* An attempt to save one file. It passes through these modules, in this order:
 *
 *     look.h    gathers the evidence
 *     judge.h   turns it into a verdict
 *     plan.h    chooses a step
 *     act.h     takes that step, through copy.h or in_place.h
 *
 * Verifying what was written adds to the evidence. The verdict is never stored, so it is always
 * that of all that is known. Private to this folder. */
#pragma once

#include "store/record.h"
#include "store/view.h"
#include "tools/rescue/judge.h"
#include "tools/rescue/rescue.h"

/* What is known of the ranks of an open parallel file. Zeroed, it is that of any other file. */
struct ft_writers {
    bool parallel;
    const char *at_large; /* says which may still write; or NULL */
    /* Those are all on hosts that have fallen silent. NFS 3 keeps a lost host's locks. */
    bool only_locks_remain;
    bool doomed; /* one will never go on, so the file can never be finished */
};

struct ft_attempt {
    struct ft_rescue *rescue;
    const char *stem; /* NULL for a file that has no record */
    struct ft_record record;
    int fd;
    struct ft_hold *hold; /* owns `fd` if the rescue may change the file; otherwise NULL */
    uint64_t fingerprint; /* of the file as it was judged, until the attempt changes it; then 0 */
    struct ft_view view;  /* the version that the evidence is about */
    struct ft_writers writers;
    struct ft_evidence evidence;
    struct ft_entry earlier; /* from an earlier rescue; blank if there was none */
    struct ft_entry entry;
    struct ft_error error;
};

static inline struct ft_attempt ft_attempt_new(struct ft_rescue *rescue, const char *stem,
                                               const struct ft_record *record)
{
    return (struct ft_attempt){
        .rescue = rescue, .stem = stem, .record = *record, .fd = -1, .view.segment_fd = -1};
}

static inline struct ft_verdict ft_attempt_verdict(const struct ft_attempt *attempt)
{
    return ft_judge(&attempt->evidence);
}
