/* The protected files that this rank has open. A closed one lives on only in its stored record.
 * Unless it says otherwise, everything in this folder needs the lock. */
#pragma once

#include "shim/files/backlog.h"
#include "shim/files/states.h"
#include "shim/versions/stretch.h"
#include "store/journal.h"
#include "store/record.h"

struct ft_library;

struct ft_file {
    struct ft_file *next;
    int fd;        /* one of the program's descriptors */
    int openings;  /* how many it has */
    int record_fd; /* holds the claim; -1 while there is no journal */
    void *claim;   /* or this mapping of the record holds it, and the journal is open only while in
                      use */
    dev_t device;
    struct ft_library *library; /* NULL if ftshim cannot flush the file */
    bool library_keeps_failed_writes;
    const struct ft_format
        *format;     /* that its opener writes; the record has what it turned out to be */
    char *opened_as; /* the name that HDF5 knows it by; or NULL */
    uintptr_t mpi_handle;
    bool guest;          /* another process was its writer when this one opened it */
    bool sealed;         /* the job is ending, and later writes are discarded */
    bool flushed;        /* in the current round of flushes */
    bool requested;      /* the program has made part of it durable, so a round is to do the rest */
    bool inherited;      /* a forked child may have it too */
    uint64_t last_write; /* ft_files_writes then; 0 if there was none */
    pthread_t last_writer;
    int64_t checked;           /* when HDF5 last held nothing unwritten */
    struct ft_journal journal; /* `current` is NULL if writes are not being followed */
    struct ft_backlog backlog;
    struct ft_state *state;
    uint64_t charged; /* to the state's disk, for the journal's entries and the version before */
    uint64_t previous_bytes; /* 0 unless that is kept */
    const void *exception;   /* Python's that was being handled when it was opened */
    struct ft_stretch act;

    uint64_t last_act; /* that a commit of the program's has ended since it opened the file; or 0 */
    uint64_t commit_number; /* of the program's last commit, in a parallel file */
    uint64_t completions;   /* the host's, as of the file's last act */
    char *stem;
    struct ft_record record;
};

void ft_files_lock(void);
bool ft_files_try_lock(void); /* for a moment only: its holder may have crashed */
void ft_files_unlock(void);

/* A rank that has no file is not stopped for a rescue, but must not record one behind its back. The
 * first function returns whether there is none, and then the third waits until the second. */
bool ft_files_bar_if_none(void);
void ft_files_lift_bar(void);
void ft_files_lock_to_open(void);

/* These need no lock: a number that rises with each change to any file, whether there is a file,
 * and a forked child's letting go of the claims. */
uint64_t ft_files_writes(void);
struct ft_file *ft_files_first(void);
void ft_files_forget(void);

#define FT_EACH_FILE(file) for (struct ft_file *file = ft_files_first(); file; file = file->next)

void ft_files_add(struct ft_file *file);
void ft_files_remove(struct ft_file *file);

/* Brings the disk's account up to date with the journal's size. */
void ft_file_charge(struct ft_file *file);
/* Call once the journal has been used. It also does the above. */
void ft_file_settle(struct ft_file *file);

void ft_file_fault(struct ft_file *file, enum ft_fault fault);
void ft_file_warn(const struct ft_file *file, const char *reason);
void ft_file_flag(struct ft_file *file, uint32_t set, uint32_t cleared);
void ft_file_set_kind(struct ft_file *file, enum ft_kind kind);

/* Deletes the version before. If the file is still being written anew, its record says so. */
void ft_file_drop_previous(struct ft_file *file, bool is_needed);

/* From now on, the file takes none of the program's descriptors between its uses. */
void ft_file_spare_descriptors(struct ft_file *file);
/* The same for all files. Returns whether that freed any. */
bool ft_files_spare_descriptors(void);

/* Closes the journal, and gives up the claim. */
void ft_file_stop_following(struct ft_file *file);
