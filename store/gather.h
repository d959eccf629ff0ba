/* Storing all that a view lays over its file as one segment, which then needs no journal or shards.
 */
#pragma once

#include "store/view.h"

/* Writes it to PATH. It fails rather than grow past LIMIT bytes. */
int ft_gather_segment(struct ft_view *view, const char *path, uint64_t limit,
                      struct ft_error *error);
