/* A parallel simulation's database, in which every value follows from the step. A step appends a
 * row, overwrites the state, adds one dataset and deletes an older one. The ranks' cells alternate,
 * so that every block of the file has some of each. */
#pragma once

#include <hdf5.h>
#include <mpi.h>
#include <stdbool.h>

struct grid {
    const char *options; /* any of: latest chunked gzip independent metadata points */
    MPI_Comm comm;       /* MPI_COMM_NULL to read it with no MPI */
    hid_t file, series, state, counter;
    long step, width;
};

void grid_create(struct grid *grid, const char *path);
void grid_open(struct grid *grid, const char *path);
void grid_step(struct grid *grid);
void grid_close(struct grid *grid);

/* The halves of a step. The first adds a dataset, and the second writes no new one. */
void grid_add_frame(struct grid *grid);
void grid_write_state(struct grid *grid);

/* Exits with a message unless every value is that of grid->step. */
void grid_verify(const struct grid *grid);

hid_t must(hid_t result);
