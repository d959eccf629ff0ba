/* The one place that decides whether a file is sound. Nothing here touches a disk, and nothing
 * else sets an entry's `state` or `verified`.
 *
 *     Does the journal give an exact commit? --- no ---------------+
 *         | yes                                                    |
 *     Was that commit written out undisturbed? --- no -------------+--> unverified
 *         | yes                                                    |
 *     If it is a last flush, has the verifier passed it? --- no ---+
 *         | yes
 *     closed, flushed or rolled-back, by what made the commit
 *
 * Whatever the answers, a file that the verifier rejects is damaged. */
#pragma once

#include "tools/report/run.h"
#include "tools/rescue/evidence.h"

/* The bytes that a rescue has to offer. */
enum ft_version {
    FT_VERSION_FOREIGN,  /* those in the file, which may be someone else's and must not change */
    FT_VERSION_AS_FOUND, /* those that the job left, which are no commit */
    FT_VERSION_COMMIT,
};

struct ft_verdict {
    enum ft_version version;
    enum ft_file_state state;
    bool is_verified;
    const char *doubt; /* why it may not be exact; or NULL */
    bool is_exact;     /* there is no doubt, and it is not damaged */
    bool wants_older;  /* the commit before this one may be better */
    bool is_unproved;  /* it is a last flush that may well be sound, so it is worth keeping */
};

struct ft_verdict ft_judge(const struct ft_evidence *evidence);

/* An entry for a file of which nothing has been saved yet. */
struct ft_entry ft_entry_new(int64_t rank, const char *host, const char *source);
void ft_judge_record(struct ft_entry *entry, struct ft_verdict verdict);

/* A sound file is unverified while it refers to a PART that is not sound. The second call gives it
 * its own state back. */
void ft_judge_by_part(struct ft_entry *entry, const struct ft_entry *part);
void ft_judge_without_parts(struct ft_entry *entry);
