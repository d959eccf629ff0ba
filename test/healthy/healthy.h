/* Healthy MPI programs that know nothing of ftshim, and that it could harm: `healthy NAME FOLDER`
 * runs one on two ranks, in FOLDER. Each checks its own results, prints the same on every run, and
 * exits 0. `healthy` alone lists those that its MPI and HDF5 can run, with the disk that each
 * needs. */
#pragma once

#include <hdf5.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct program {
    const char *name;
    void (*run)(void);
    const char *disk; /* the size of the tmpfs that FOLDER must be; or NULL */
};

/* Each ends with a program that has no name. */
extern const struct program thread_programs[], process_programs[], message_programs[],
    storage_programs[], disk_programs[];

extern int rank;

/* Longer than the proof of a deadlock takes, and than the shortest hang timeout that is tried. */
#define PAST_PROOF 4.5
#define PAST_TIMEOUT 2.0

#define CHECK(truth) check(truth, #truth, __FILE__, __LINE__)
void check(bool truth, const char *text, const char *file, int line);

double now(void);
void doze(double seconds);

/* Both ranks meet every millisecond, for that long by rank 0's clock. */
void keep_meeting(double seconds);

/* Writes to a plain file for that long, as a program's own checkpoint does. */
void keep_writing(double seconds);

/* A list is a dataset that grows, in which the value at each index is one more than the index. */
hid_t create_file(const char *name, hid_t access);
hid_t create_list(hid_t file, const char *name, hsize_t chunk, bool compressed);
hsize_t list_length(hid_t list);
void append(hid_t list, hsize_t count);
void check_list(hid_t list, hsize_t length);
void check_stored(const char *file, const char *name, hsize_t length);
void close_both(hid_t list, hid_t file);
