/* A mapping of the pages that a segment on a tmpfs keeps from its last commit. Old bytes are read
 * straight into it, which saves one of their two copies. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ft_window {
    char *bytes;
    size_t length; /* 0 while it is closed */
};

/* Covers as much as it may of the first LENGTH bytes of FD, all of which have been written. */
void ft_window_widen(struct ft_window *window, int fd, uint64_t length);

/* Call before the file is cut short. */
void ft_window_close(struct ft_window *window);
