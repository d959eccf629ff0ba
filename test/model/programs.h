/* Random MPI programs. One is made from events in an order in which they can happen, so it is right
 * unless a wildcard takes another's message, or a mistake is put in. */
#pragma once

#include "common/ledger.h"

enum { RANKS = 4, WORLD = 0, SELF = 1, COMMS = 5, WINDOW = COMMS, SHARED_FILE, OBJECTS };
enum { MOST_CALLS = 96, WILD = -2 };

extern const struct members {
    int size, parent;
    int ranks[RANKS];
} objects[OBJECTS];

enum verb { SEND, SSEND, RECEIVE, PROBE, EXCHANGE, COLLECTIVE, MAKE, WAIT_ALL, WAIT_ANY };
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

struct call {
    enum verb verb;
    enum form form;
    int object;    /* that it is on */
    int peer, tag; /* a place in that; of the receive in an exchange */
    int target, send_tag;
    struct ft_signature signature;
    int made;
    int blocks; /* that it sends */
};

struct program {
    struct call calls[RANKS][MOST_CALLS];
    int counts[RANKS];
    int hosts[RANKS];
};

void chance_seed(unsigned seed);
int chance(int bound);

/* The place of RANK in OBJECT, or -1. */
int place_of(int object, int rank);

void program_make(struct program *program, bool has_mistake);
