/* Keeping ftshim's descriptors out of the program's allowance. */
#pragma once

#include <stdbool.h>

/* Moves *FD above the soft limit on descriptors, if the hard limit leaves room there. False if it
 * does not, and the program is running short. */
bool ft_headroom_lift(int *fd);
