/* How much more a disk will take. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The least of the free space, the quotas that the kernel tells of, and for a tmpfs the memory. */
uint64_t ft_room_at(int fd);

/* A file server shows a quota only to one who tries. So this tries to get twice what is TAKEN at
 * the PROBE path, each time that has doubled, and never again once it has failed. *TRIED begins at
 * 0. */
bool ft_room_bears_as_much_again(int fd, const char *probe, uint64_t taken, uint64_t *tried);
