/* Beginning and ending the protection of a file. */
#pragma once

#include "shim/core/threads.h"
#include "shim/files/file.h"

/* What is known of whoever opens a file. */
struct ft_opener {
    struct ft_library *library; /* NULL unless ftshim can flush through it */
    uint32_t library_version;
    bool library_keeps_failed_writes;
    enum ft_kind kind;
    uint32_t flags; /* for the record */
    enum ft_fault fault;
    struct ft_state *state; /* for a file with shards, where they are and what epoch they have */
    uint64_t identity;
};

/* Starts or goes on protecting FD's file. NULL if it is not to be. */
struct ft_file *ft_track_open(int fd, struct ft_opener opener);

/* Gives a new record and journal to each open file that has lost its own, as to a program that
 * empties $TMPDIR. */
void ft_track_renew(void);

/* Call before one of the file's descriptors is closed: the last close is a commit. Afterwards say
 * whether it FAILED, which may free FILE. */
void ft_track_closing(struct ft_file *file);
void ft_track_closed(struct ft_file *file, bool failed);

/* Call before RANGE changes. */
void ft_track_save(struct ft_file *file, struct ft_range range);

/* Leaves every file as it is for good, and lets the guardian at it. */
void ft_track_seal(void);

/* Fills in the parts of RECORD that depend on its PATH. */
void ft_track_describe(struct ft_record *record, const char *path, struct ft_place place);

/* Stops protecting a file that is open, and deletes its record. */
void ft_track_drop(struct ft_file *file);
