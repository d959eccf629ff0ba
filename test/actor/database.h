/* A simulation's database, in which every value follows from the step. A step appends a row,
 * overwrites the state, adds one dataset and deletes an older one. */
#pragma once

#include <hdf5.h>
#include <stdbool.h>

struct database_options {
    int superblock; /* 0, 2 or 3 */
    long width;     /* of the state, in values */
    long salt;      /* makes one rank's values differ from another's */
    bool gzip, user_block, page_buffer, swmr, persistent, stdio, core, family, mpio;
};

struct database {
    struct database_options options;
    hid_t file, series, state, counter;
    long step;
};

void database_create(struct database *database, const char *path);
void database_open(struct database *database, const char *path, bool writable);
void database_step(struct database *database);
void database_close(struct database *database);

/* Exits with a message unless every value is that of database->step. */
void database_verify(const struct database *database);
