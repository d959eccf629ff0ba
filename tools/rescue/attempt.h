/* An attempt to save one file. Private to this folder. */
#pragma once

#include "store/record.h"
#include "store/view.h"
#include "tools/rescue/lanes.h"
#include "tools/rescue/rescue.h"

/* What is known of the ranks of an open parallel file. Zeroed, it is that of any other file. */
struct ft_writers {
    bool parallel;
    const char *at_large;   /* says which may still write; or NULL */
    bool only_locks_remain; /* those at large are on silent hosts, as NFS 3 keeps a lost host's
                               locks */
    bool doomed;            /* one will never go on, so the file can never be finished */
};

struct ft_attempt {
    struct ft_rescue *rescue;
    struct ft_lane *lane; /* NULL unless other attempts run beside it */
    const char *stem;     /* NULL for an included file */
    struct ft_record record;
    int fd;
    struct ft_hold
        *hold;        /* which has `fd`; NULL unless the job has failed and the file is its own */
    bool is_in_place; /* it is saved where it lies */
    uint64_t fingerprint; /* of the file as it was judged, until the attempt changes it; then 0 */
    struct ft_view view;
    const char *doubt; /* why the view is only the bytes as found; or NULL */
    bool foreign;      /* something else has changed the file */
    bool has_better;   /* a sound copy has the file's name, or is about to */
    struct ft_writers writers;
    struct ft_answer answer;
    struct ft_entry earlier; /* from an earlier rescue; blank if there was none */
    struct ft_entry entry;
    struct ft_error error;
};

/* file.c: all that is done for the file with this record. */
void ft_attempt_run(struct ft_rescue *rescue, struct ft_lane *lane, const char *stem,
                    const struct ft_record *record);

/* And what is done for it after every file has had that. */
void ft_attempt_follow_up(struct ft_rescue *rescue, const char *stem,
                          const struct ft_record *record);

/* unrecorded.c: saves, as they are, the protected files at PATHS, which have no record. */
void ft_attempt_unrecorded(struct ft_rescue *rescue, struct ft_texts paths);

/* others.c. The view is of the last commit, or of the one that is being saved. */
bool ft_attempt_was_changed_by_others(const struct ft_attempt *attempt);
/* Where a rollback to COMMIT keeps what it undoes. */
const char *ft_attempt_undone_stem(const struct ft_attempt *attempt, uint64_t commit);

/* writers.c: finds that out, and waits a while for ranks on other hosts to stop. */
void ft_attempt_await_writers(struct ft_attempt *attempt);

/* copy.c and in_place.c: the two ways to save a file. */
int ft_attempt_copy(struct ft_attempt *attempt);
int ft_attempt_mend_in_place(struct ft_attempt *attempt);

/* in_place.c: once a file on the fast path has a sound copy, makes the source the same, if no
 * writer is left. The attempt has the copy's entry, and no view yet. */
void ft_attempt_mend_source(struct ft_attempt *attempt);

/* previous.c: publishes the version before of a file that was being written anew, and says in the
 * file's entry which to restart from. Call it once the file itself has been dealt with. */
void ft_attempt_save_previous(struct ft_rescue *rescue, const char *stem,
                              const struct ft_record *record);
/* Whether that version is one that an earlier job left open, and that no rescue made sound. */
bool ft_attempt_previous_may_be_torn(struct ft_attempt *attempt);

/* check.c: syncs FD, the file at PATH, while the verifier reads it. */
int ft_attempt_sync_and_verify(struct ft_attempt *attempt, int fd, const char *path);

/* Whether the view is a last flush of which the verifier could not say that it is sound. */
bool ft_attempt_flush_is_unproved(const struct ft_attempt *attempt);
/* If it is, or if the verifier has rejected the view, moves that to the commit before. With none,
 * a rejected file may still be better as it is found: something unseen may have written it. */
bool ft_attempt_step_back(struct ft_attempt *attempt);

/* names.c: the path to publish under. It is the record's name, or a variant if another file of the
 * run has that. */
int ft_attempt_choose_name(struct ft_attempt *attempt, char *path);

/* entry.c: makes the entry, with the file lost, and fills it in from the view and the answer. */
void ft_attempt_begin(struct ft_attempt *attempt);
void ft_attempt_describe(struct ft_attempt *attempt, const char *destination);
void ft_attempt_note(struct ft_attempt *attempt, const char *text);

/* Records that the source is now as the rescue leaves it. */
void ft_attempt_remember_source(struct ft_attempt *attempt);
/* Names what a rescue of the view would publish. */
const char *ft_attempt_basis(const struct ft_attempt *attempt);

/* Whether an entry's copy is still at its destination, untouched. */
bool ft_attempt_copy_stands(const struct ft_entry *entry);
