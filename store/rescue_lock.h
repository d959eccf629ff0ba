/* The lock by which a rescue tells other jobs that a file is its own for now. It is on a byte past
 * the end of any file, so it is in the way of no program's locks, and hosts share it wherever their
 * file system has locks. */
#pragma once

#include <stdbool.h>

/* FD is open for writing. The lock lasts until it is closed. */
bool ft_rescue_lock_take(int fd);
bool ft_rescue_lock_is_held(int fd);
