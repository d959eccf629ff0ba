/* A lock in a run's folder that hosts can share. It needs only mkdir and rename, and no symbolic
 * links or file locks.
 *
 * The lock is the folder NAME.lock while that holds a file, whose name is its holder's alone. So
 * whoever breaks a stale lock cannot take away a newer one, and a holder whose lock has been broken
 * can no longer commit. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

struct ft_lock {
    char folder[PATH_MAX];
    char file[PATH_MAX];
};

/* A lock is broken if its holder is dead, or on another host and idle for longer than STALE. */
int ft_lock_take(struct ft_lock *lock, const char *folder, const char *name, int64_t stale,
                 struct ft_error *error);
void ft_lock_release(const struct ft_lock *lock);

/* Gives PATH this content in one step, and so releases the lock. ERROR's code is ESTALE if the lock
 * had been broken. */
int ft_lock_commit(const struct ft_lock *lock, const char *path, const char *text, bool durable,
                   struct ft_error *error);
