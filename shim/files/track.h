/* The protected files that this rank has open. A closed one lives on only in its stored record.
 * Everything here but ft_track_forget needs the lock. */
#pragma once

#include "shim/files/backlog.h"
#include "shim/files/states.h"
#include "store/journal.h"

struct ft_hdf5;

struct ft_file {
    struct ft_file *next;
    int fd;        /* one of the program's descriptors */
    int openings;  /* how many it has */
    int record_fd; /* holds the claim; -1 while there is no journal */
    dev_t device;
    struct ft_hdf5 *library; /* NULL if ftshim cannot flush the file */
    char *opened_as;         /* the name that HDF5 knows it by; or NULL */
    uintptr_t mpi_handle;
    bool guest;          /* another process was its writer when this one opened it */
    bool sealed;         /* the job is ending, and later writes are discarded */
    bool flushed;        /* in the current round of flushes */
    bool requested;      /* the program has made part of it durable, so a round is to do the rest */
    bool inherited;      /* a forked child may have it too */
    uint64_t last_write; /* ft_track_writes then; 0 if there was none */
    pthread_t last_writer;
    int64_t checked;           /* when HDF5 last held nothing unwritten */
    struct ft_journal journal; /* `current` is NULL if writes are not being followed */
    struct ft_backlog backlog;
    struct ft_state *state;
    uint64_t charged; /* to the state's disk, for the journal's entries */
    char *stem;
    struct ft_record record;
};

extern struct ft_file *ft_track_files;
/* A number that rises with each change to any of them. It needs no lock. */
uint64_t ft_track_writes(void);
void ft_track_forget(void);
void ft_track_lock(void);
bool ft_track_try_lock(void); /* for a moment only: its holder may have crashed */
void ft_track_unlock(void);

/* Starts or goes on protecting FD's file, of which FAULT and the record's FLAGS are true. NULL if
 * it is not to be. */
struct ft_file *ft_track_open(int fd, struct ft_hdf5 *library, enum ft_fault fault, uint32_t flags);

/* Call before one of the file's descriptors is closed: the last close is a commit. Afterwards say
 * whether it FAILED, which may free FILE. */
void ft_track_closing(struct ft_file *file);
void ft_track_closed(struct ft_file *file, bool failed);

/* Call before RANGE changes. */
void ft_track_save(struct ft_file *file, struct ft_range range);

void ft_track_commit(struct ft_file *file, enum ft_author author, uint32_t flags);
void ft_track_fault(struct ft_file *file, enum ft_fault fault);
void ft_track_flag(struct ft_file *file, uint32_t set, uint32_t cleared);

/* Whether a flush of ftshim's cannot undo what another process has written, or in a HEALTHY job
 * may yet write. */
bool ft_track_is_ours_alone(struct ft_file *file, bool healthy);

/* Gives up the journals on DISK, or with FT_FAULT_DESCRIPTORS all, for the program needs what they
 * take. False if none was left. */
bool ft_track_give_way(const struct ft_disk *disk, enum ft_fault fault);

/* Does so wherever the budget has shrunk or a write has found no room. Returns whether journals
 * still take any. */
bool ft_track_keep_budget(void);

/* Leaves every file as it is for good, and lets the guardian at it. */
void ft_track_seal(void);

/* Fills in the parts of RECORD that depend on its PATH. */
void ft_track_describe(struct ft_record *record, const char *path, struct ft_place place);

/* Stops protecting a file that is open, and deletes its record. */
void ft_track_drop(struct ft_file *file);
