/* An MPI program that does what its arguments say, and knows nothing of ftshim:
 *
 *     actor 0: create case.h5 steps 5  all: barrier  1: abort 42  0: recv 1
 *
 * A word that ends in a colon chooses who obeys the verbs after it: ranks such as 0,2, `rest` (all
 * but rank 0) or `all`. At the end each rank closes nothing, finalizes if it has not, and returns
 * 0.
 */
#pragma once

#include <mpi.h>
#include <stdbool.h>

struct verb {
    const char *name;
    int arguments;
    void (*act)(char **arguments);
};

/* Each ends with a verb that has no name. */
extern const struct verb storage_verbs[], message_verbs[], process_verbs[], other_verbs[];

extern const struct verb grid_verbs[] __attribute__((weak)); /* only with parallel HDF5 */

extern int actor_rank;

long number(const char *text);
void write_marker(const char *path, long value);

#define VERB(name) static void name(char **arguments __attribute__((unused)))
