/* The sockets of this host's ranks: letting new ones in, and hearing them ring. */
#pragma once

#include <poll.h>

#include "common/protocol.h"

/* TOLD is what each rank is told when it connects. */
void ft_admission_start(const struct ft_welcome *told);

/* Waits for news from a rank, from another thread or on EXTRA. */
void ft_admission_wait(struct pollfd extra, int milliseconds);
