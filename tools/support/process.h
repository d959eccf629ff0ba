/* Other processes: what /proc says of them, and starting and ending our own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/layout.h"

struct ft_process {
    bool alive;  /* and not in the middle of exiting */
    bool doomed; /* it has been killed, however long its end may take */
    bool suspended;
    int64_t birth; /* with the id, this names one process until the next boot */
};

struct ft_process ft_process_examine(pid_t pid);
int64_t ft_process_started(struct ft_process process); /* as a wall time; now if it has no birth */

struct ft_thread_use {
    bool is_runnable, is_asleep; /* neither, if it is stopped or waits for a disk */
    int64_t faults, time;
};

struct ft_thread_use ft_process_main_thread(pid_t pid);
bool ft_process_is_traced(pid_t pid);

/* The bytes that a process has read and written, but for its thread EXCEPT. It is -1 if that cannot
 * be told just now. */
int64_t ft_process_traffic(pid_t pid, pid_t except);

/* The path of a part of the tree that this program is in. */
int ft_process_installed(char *path, enum ft_part part, struct ft_error *error);

struct ft_spawn {
    char *const *arguments;
    int input, output; /* descriptors; -1 for /dev/null */
    bool quiet;        /* standard error goes to /dev/null */
    char *const *environment;
};

/* Starts a child in a process group of its own, with default signal handling. */
pid_t ft_process_spawn(const struct ft_spawn *spawn, struct ft_error *error);

/* Waits for that child, calling TICK, if given, now and then. At the TIMEOUT it kills the group and
 * returns -1. Otherwise it returns the wait status. */
int ft_process_await(pid_t child, int64_t timeout, void (*tick)(void));
