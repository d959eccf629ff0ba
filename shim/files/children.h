/* Knowing whether a forked child still has the rank's files. Such a child has its own copy of
 * HDF5's caches, and may write them out at any time, if only by calling exit. */
#pragma once

#include <stdbool.h>

/* Call around a fork; the second in the parent only. */
void ft_children_before_fork(void);
void ft_children_after_fork(void);

/* Whether any child of those forks has neither ended nor started another program. */
bool ft_children_remain(void);
