/* Renames and deletions. libc's may be called in a signal handler, so the wrappers only note what
 * happened to a protected file, and wait a moment while the sentinel changes its record. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* What a name stood for just before the call. */
struct ft_name {
    struct stat status; /* zeros if nothing had the name */
    char path[PATH_MAX];
};

/* What was at `to` is replaced. A deletion has no `from`. */
struct ft_move {
    struct ft_move *next;
    _Atomic uint32_t holders;
    bool swapped;
    struct ft_name from, to;
    char current[PATH_MAX]; /* the process's directory */
};

/* Call around a rename, or with a FROM of NULL around a deletion. The first returns NULL if no
 * protected file is concerned. Both leave errno alone, and need little stack. */
struct ft_move *ft_moves_begin(int from_directory, const char *from, int to_directory,
                               const char *to);
void ft_moves_end(struct ft_move *move, bool happened, bool swapped);

/* Calls APPLY for each move that has happened since, in order. One thread at a time. */
void ft_moves_take(void (*apply)(const struct ft_move *move));
bool ft_moves_are_waiting(void);
