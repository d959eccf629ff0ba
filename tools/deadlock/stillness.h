/* A library may let a call go that nothing has met, as when it buffers a send. It would have by now
 * if the ranks concerned are still: they run in MPI, move no bytes, and have no transfer left that
 * the call could be queued behind.
 *
 * Only MPI knows whether a transfer that has been matched is over, until the program waits for it.
 * So one counts as over once both of its ends have been quiet for as long as its bytes could take.
 * That never shows a call to be stuck. It only says that one which nothing has met will not go. */
#pragma once

#include "tools/deadlock/graph.h"

/* Sets `is_still` in the nodes, whose needs have their prospects. */
void ft_stillness_find(struct ft_graph *graph);
