/* The sockets of this host's ranks: letting new ones in, and hearing them ring. */
#pragma once

#include <poll.h>

#include "common/protocol.h"

/* TOLD is what each rank is told when it connects, and DISKS_FD the memory that all of them share.
 */
void ft_admission_start(const struct ft_welcome *told, int disks_fd);

/* Waits for news from a rank, from another thread or on EXTRA. */
void ft_admission_wait(struct pollfd extra, int milliseconds);
