/* Writing an undo journal: the owner of a file calls this around each change that it makes.
 * invariants.h has the rules. One thread at a time may use a journal.
 *
 *                    save                 limit, I/O error
 *     committed  ------------>  dirty  -------------------->  faulty
 *         ^                       |                              |
 *         +------- commit --------+------------------------------+
 *
 * A commit does not cure a fault that hides writes; closing does. Nothing cures a failed write.
 */
#pragma once

#include "store/segment.h"
#include "store/window.h"

struct ft_journal;

struct ft_journal_options {
    uint64_t limit; /* on the bytes of all segments together */
    bool durable;   /* survives a power cut; an I/O error is then a refusal and not a fault */
    bool stamped;   /* records when the owner writes, to tell its writes from other people's */
    bool mapped;    /* keeps the change map */
    bool (*may_grow)(struct ft_journal *journal, uint64_t more); /* or NULL */
};

struct ft_journal_segment {
    int fd; /* -1 when not in use */
    struct ft_segment_header header;
    struct ft_blockset saved;
    uint64_t allocated; /* how long the segment's file is */
    struct ft_window window;
    bool is_shared; /* its file has another name, so its entries stay whole when it is given up */
};

struct ft_journal {
    char *stem;
    int data_fd; /* borrowed; readable */
    struct ft_journal_options options;
    uint64_t size; /* of the file now */
    bool written;  /* since the last commit */
    bool unmapped; /* a change is missing from the current segment's set */
    struct ft_journal_segment *current;
    const struct ft_journal_segment
        *spared; /* the next commit keeps this one, as if it were pinned */
    struct ft_journal_segment segments[FT_SEGMENTS];
};

/* Starts a new series whose first commit is the file as it is, or FAULT. */
int ft_journal_begin(struct ft_journal *journal, const char *stem, int data_fd,
                     struct ft_journal_options options, uint64_t epoch, enum ft_fault fault,
                     struct ft_error *error);

/* Takes up the series that an earlier owner left. */
int ft_journal_resume(struct ft_journal *journal, const char *stem, int data_fd,
                      struct ft_journal_options options, struct ft_error *error);

/* Call before RANGE is written or cut off. Fails if this left the last commit unprotected. */
int ft_journal_save(struct ft_journal *journal, struct ft_range range, struct ft_error *error);

/* For a durable journal, call between the saves and the changes. */
int ft_journal_sync(struct ft_journal *journal, struct ft_error *error);

/* Call after a change, with the size that the file has now. */
void ft_journal_changed(struct ft_journal *journal, uint64_t size);

/* The same, for one of a series of changes that ends in a commit. The header goes on saying that a
 * write is under way, which spares writing it twice for each. */
void ft_journal_changed_in_series(struct ft_journal *journal, uint64_t size);

/* Makes the file as it is the last commit. A number of 0 means the next one, and a time of 0 now.
 * A final commit keeps the one before it, in case it fails verification. */
int ft_journal_commit(struct ft_journal *journal, struct ft_commit commit, struct ft_error *error);

/* The segment with the last commit that the program made itself, or NULL. */
struct ft_journal_segment *ft_journal_programs_commit(struct ft_journal *journal);

/* Gives up every commit but the last, unless a reader has it. */
void ft_journal_drop_older(struct ft_journal *journal);

/* Changes the flags of the last commit. */
int ft_journal_flag(struct ft_journal *journal, uint32_t flags, struct ft_error *error);

/* Gives up every commit, and the disk space. */
void ft_journal_drop(struct ft_journal *journal, enum ft_fault fault);

/* The disk space that entries take, and giving back what is only kept for later ones. */
uint64_t ft_journal_bytes(struct ft_journal *journal);
void ft_journal_trim(struct ft_journal *journal);

/* Whether a reader has pinned the last commit. */
bool ft_journal_is_pinned(struct ft_journal *journal);
/* False once something has deleted the last commit's segment. */
bool ft_journal_is_stored(const struct ft_journal *journal);

/* Closes the descriptors. The next call that needs them opens them again. */
void ft_journal_rest(struct ft_journal *journal);

/* Releases memory and descriptors. The stored journal stays. */
void ft_journal_close(struct ft_journal *journal);

/* Deletes a stored journal. */
void ft_journal_remove(const char *stem);
