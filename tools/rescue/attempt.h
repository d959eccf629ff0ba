/* An attempt to save one file. Private to this folder. */
#pragma once

#include "store/record.h"
#include "store/view.h"
#include "tools/rescue/lanes.h"
#include "tools/rescue/rescue.h"

/* What is known of the ranks of an open parallel file. Zeroed, it is that of any other file. */
struct ft_writers {
    bool parallel;
    const char *at_large; /* says which may still write; or NULL */
    bool doomed;          /* one will never go on, so the file can never be finished */
};

struct ft_attempt {
    struct ft_rescue *rescue;
    struct ft_lane *lane; /* NULL unless other attempts run beside it */
    const char *stem;     /* NULL for an included file */
    struct ft_record record;
    int fd;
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

/* writers.c: finds that out, and waits a while for ranks on other hosts to stop. */
void ft_attempt_await_writers(struct ft_attempt *attempt);

/* copy.c and in_place.c: the two ways to save a file. */
int ft_attempt_copy(struct ft_attempt *attempt);
int ft_attempt_mend_in_place(struct ft_attempt *attempt);

/* in_place.c: once a file on the fast path has a sound copy, makes the source the same, if no
 * writer is left. The attempt has the copy's entry, and no view yet. */
void ft_attempt_mend_source(struct ft_attempt *attempt);

/* previous.c: publishes the version before of a file that was being written anew, and then says in
 * the finished entry which to restart from. */
void ft_attempt_save_previous(struct ft_attempt *attempt);
void ft_attempt_choose_restart(struct ft_attempt *attempt);

/* check.c: syncs FD, the file at PATH, while the verifier reads it. */
int ft_attempt_sync_and_verify(struct ft_attempt *attempt, int fd, const char *path);

/* If the verifier has rejected the view, moves it to the commit before. With none, the file as it
 * is found may still be better: something unseen may have written it. */
bool ft_attempt_step_back(struct ft_attempt *attempt);

/* names.c: the path to publish under. It is the record's name, or a variant if another file of the
 * run has that. */
int ft_attempt_choose_name(struct ft_attempt *attempt, char *path);

/* entry.c: makes the entry, with the file lost, and fills it in from the view and the answer. */
void ft_attempt_begin(struct ft_attempt *attempt);
void ft_attempt_describe(struct ft_attempt *attempt, const char *destination);
void ft_attempt_note(struct ft_attempt *attempt, const char *text);

/* Names what a rescue of the view would publish. */
const char *ft_attempt_basis(const struct ft_attempt *attempt);

/* Whether an entry's copy is still at its destination, untouched. */
bool ft_attempt_copy_stands(const struct ft_entry *entry);
