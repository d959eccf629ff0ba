/* The protected files that this rank has open. A closed one lives on only in its stored record.
 * Everything here but start and forget needs the lock. */
#pragma once

#include "shim/rank.h"
#include "store/journal.h"
#include "store/place.h"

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
    bool guest;   /* another process was its writer when this one opened it */
    bool sealed;  /* the job is ending, and later writes are discarded */
    bool flushed; /* in the sentinel's current round */
    uint64_t writes;
    pthread_t last_writer;
    int64_t checked;           /* when HDF5 last held nothing unwritten */
    struct ft_journal journal; /* `current` is NULL if writes are not being followed */
    char *stem;
    struct ft_record record;
};

extern struct ft_file *ft_track_files;
extern struct ft_places ft_track_places;

void ft_track_start(void);
void ft_track_forget(void);
void ft_track_lock(void);
void ft_track_unlock(void);

/* Starts or goes on protecting FD's file, of which FAULT is true. NULL if it is not to be. */
struct ft_file *ft_track_open(int fd, struct ft_hdf5 *library, enum ft_fault fault);

/* Call before one of the file's descriptors is closed. The last close is a commit. */
void ft_track_close(struct ft_file *file);

/* Call around a change. */
void ft_track_save(struct ft_file *file, struct ft_range range);
void ft_track_changed(struct ft_file *file, uint64_t size, bool failed);

void ft_track_commit(struct ft_file *file, enum ft_author author, uint32_t flags);
void ft_track_flag(struct ft_file *file, enum ft_record_flag flag);

/* Gives up every journal, for the program needs what they take. False if none was left. */
bool ft_track_give_way(enum ft_fault fault);

/* Leaves every file as it is for good, and lets the guardian at it. */
void ft_track_seal(void);

/* The stem that a file at PLACE has. With CREATE, its state directory is made if need be. */
int ft_track_stem(char *stem, struct ft_place place, const struct stat *status, bool create,
                  struct ft_error *error);

/* Fills in the parts of RECORD that depend on its PATH. */
void ft_track_describe(struct ft_record *record, const char *path, struct ft_place place);

/* Stops protecting a file that is open, and deletes its record. */
void ft_track_drop(struct ft_file *file);
