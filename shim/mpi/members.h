/* Who is in a communicator, as ranks of MPI_COMM_WORLD. */
#pragma once

#include "shim/arch/processor.h"
#include "shim/core/rank.h"

/* Shared by all communicators with the same members in the same order, and never freed. */
struct ft_members {
    struct ft_members *next;
    uint64_t order;   /* a hash of `ranks` */
    uint64_t founded; /* communicators that have been made of them, with no parent */
    int size, place;  /* this rank's */
    bool is_world;    /* then there is no `ranks` */
    int ranks[];
};

/* Zeroed, it has none. */
struct ft_known_members {
    struct ft_members *first;
    uint64_t ranks;
};

static inline int ft_members_rank(const struct ft_members *members, int place)
{
    return __builtin_expect(members->is_world, true) ? place : members->ranks[place];
}

/* NULL for an intercommunicator, one that reaches another job, or one too large to list. */
struct ft_members *ft_members_of(struct ft_known_members *known, ft_word comm);

/* The world's ranks of these COUNT members of COMM. False if one is of another job. For any thread.
 */
bool ft_members_translate(ft_word comm, int count, const int *places, int *ranks);
