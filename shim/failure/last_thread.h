/* A program whose main thread calls pthread_exit ends with its last thread. The sentinel must not
 * count as one. */
#pragma once

#include <stdbool.h>

/* For the sentinel. Has the process exit if no other thread is left. Returns whether the main
 * thread has gone, after which it should be called often. */
bool ft_last_thread_watch(void);
