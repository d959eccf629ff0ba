/* Keeping ftshim within what the program's resource limits leave over. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Moves *FD above the soft limit on descriptors, if the hard limit leaves room there. False if it
 * does not, and the program may come to need the descriptor. */
bool ft_headroom_lift(int *fd);

/* Whether to keep FD, which cannot be closed between uses, although it may not have been lifted. */
bool ft_headroom_can_spare(int fd);

/* A write past this length would raise SIGXFSZ. */
uint64_t ft_headroom_largest_file(void);
