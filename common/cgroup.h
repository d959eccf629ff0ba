/* What the kernel says of this process's memory, in either version of control groups. */
#pragma once

#include <stdint.h>

/* How much more the process's groups and the host can hold without killing or swapping. */
uint64_t ft_cgroup_memory_room(void);

/* How many processes of its group the kernel has killed for memory; or -1. */
int64_t ft_cgroup_memory_kills(void);
