/* Who is in a communicator, as ranks of MPI_COMM_WORLD. For the thread that keeps the ledger. */
#pragma once

#include "common/protocol.h"
#include "shim/arch/processor.h"

/* Shared by all communicators with the same members in the same order, and never freed. */
struct ft_members {
    struct ft_members *next;
    struct ft_group *group; /* in the slot */
    uint64_t order;         /* a hash of `ranks` */
    int size;
    bool is_world; /* then there is no `ranks` */
    int ranks[];
};

static inline int ft_members_rank(const struct ft_members *members, int index)
{
    return __builtin_expect(members->is_world, true) ? index : members->ranks[index];
}

/* NULL for an intercommunicator, one that reaches another job, or one too large to list. */
const struct ft_members *ft_communicators_find(ft_word comm);

const struct ft_members *
ft_communicators_known(ft_word comm); /* without asking MPI; for the sentinel */
void ft_communicators_forget(ft_word comm);

/* While COMM is set apart, its collectives are counted apart from those of the same members' other
 * communicators. Every member must say so at the same call. */
void ft_communicators_set_apart(ft_word comm, bool apart);

/* The world's ranks of these COUNT members of COMM. False if one is of another job. For any thread.
 */
bool ft_communicators_translate(ft_word comm, int count, const int *members, int *ranks);
