/* Making room for a write of the program's that found its disk full. All of it is signal-safe. */
#pragma once

#include "common/protocol.h"

/* The host's account for the disk of FD's file or folder, or NULL. */
struct ft_disk *ft_shortage_disk(int fd);

/* Has every rank of the host give up its journals on FD's disk, and waits for that. Returns whether
 * there is more room now. Leaves errno alone. */
bool ft_shortage_relieve(int fd);
