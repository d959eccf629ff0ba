/* The proof of a deadlock. It starts from all the ranks that are blocked or gone, and takes away
 * each whose wait could be met by something that has been issued, or by a rank that has been taken
 * away. The blocked ones that remain can be released only by one another.
 *
 * Some operations may return though nobody has met them: a send that is buffered, or a collective
 * that needs few of its members. Those count only if the ranks concerned are still, as stillness.h
 * has it. */
#pragma once

#include "tools/deadlock/graph.h"

/* Works out the rest of a new graph, up to `is_stuck` in its nodes and needs. Returns how many
 * ranks are. */
int ft_proof_find(struct ft_graph *graph);

/* Whether NODE polls for nothing but messages that only ranks that are gone could send. */
bool ft_proof_polls_in_vain(const struct ft_graph *graph, const struct ft_node *node);
