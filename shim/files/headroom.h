/* Keeping ftshim's descriptors out of the program's allowance. */
#pragma once

#include "shim/files/track.h"

/* Moves *FD above the soft limit on descriptors, if the hard limit leaves room there. */
bool ft_headroom_lift(int *fd);

/* Lifts a file's descriptors. False if they could not be, and the program is running short. */
bool ft_headroom_keep(struct ft_file *file);
