/* Making room for a write of the program's that found its disk full. All of it is signal-safe. */
#pragma once

#include "common/protocol.h"

/* The host's account for the disk of FD's file or folder, or NULL. */
struct ft_disk *ft_shortage_disk(int fd);

/* Whether ftshim may have anything on the disk of FD's file. */
bool ft_shortage_may_be_ours(int fd);

/* Moves the kept versions off FD's disk. If there are none, it has every rank of the host give up
 * its journals there, and waits for that. Returns whether there is more room now. Leaves errno
 * alone. */
bool ft_shortage_relieve(int fd);
