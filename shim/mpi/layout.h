/* Which bytes of a file a write through an MPI-IO view goes to. */
#pragma once

#include "shim/arch/processor.h"
#include "store/shard.h"

/* The lowest offset that a view with this START and file TYPE can reach. */
uint64_t ft_layout_lowest(int64_t start, ft_word type);

struct ft_layout_walk {
    int64_t offset; /* of the write, in the view's units */
    uint64_t bytes;
    uint64_t limit; /* what lies beyond may be left out */
    void (*visit)(struct ft_cells cells, void *context);
    void *context;
};

/* What MPI_File_set_view was given, for the native representation. */
struct ft_layout_view {
    int64_t start;
    ft_word unit, type;
};

/* Visits them all, in order. False if the view is not understood. */
bool ft_layout_walk_view(struct ft_layout_view view, const struct ft_layout_walk *walk);

/* The same for whatever view FILE has. ROMIO commits a type to answer that, and under UCX each
 * commit leaks. */
bool ft_layout_walk(ft_word file, const struct ft_layout_walk *walk);
