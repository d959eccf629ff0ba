/* The ranks of a parallel file, agreeing on a few numbers. They send messages along a tree on the
 * private communicator, which costs the program no communicator, and lets a rank give up.
 *
 * A rank that gives up tells its neighbours and never meets again, and so do they. So no rank waits
 * for one that has left, and an agreement succeeds on all ranks or on none. */
#pragma once

#include <stdbool.h>

#include "shim/arch/processor.h"

#define FT_MEETING_NUMBERS 10

struct ft_tree {
    struct ft_tree *next;
    int member, members;
    int count;          /* of neighbours; 0 in a tree that is not in use */
    int neighbours[32]; /* as the world's ranks: any parent, and then the children */
};

/* TREE starts zeroed, and is never freed. False if COMM reaches into another job. */
bool ft_tree_join(struct ft_tree *tree, ft_word comm);
void ft_tree_leave(struct ft_tree *tree);

/* Both make each of NUMBERS the largest that any rank has. All must give the same TOPIC, which is
 * not 0. A meeting has a deadline, and can succeed on some ranks only. An agreement has none, so it
 * is for where all are sure to come: after a meeting, or in a call that MPI needs them all for. */
bool ft_meet(struct ft_tree *tree, uint64_t topic, uint64_t numbers[FT_MEETING_NUMBERS]);
bool ft_agree(struct ft_tree *tree, uint64_t topic, uint64_t numbers[FT_MEETING_NUMBERS]);

bool ft_meeting_has_given_up(void);

/* Call last in MPI_Finalize, which may fail over an unreceived message. A session may go on, but
 * there are no more meetings. */
void ft_meeting_drain(void);
