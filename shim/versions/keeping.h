/* Keeping what an act is about to take away, in the cheapest way that the act allows. What cannot
 * be kept is simply not there afterwards, and the program goes on. ID is the act's. */
#pragma once

#include <sys/stat.h>

#include "common/file_log.h"
#include "store/blockset.h"
#include "store/kept.h"

/* Whether FTSHIM_EXCLUDE leaves the file at PATH to be kept. */
bool ft_keeping_wants(const char *path);

/* Gives the file NAME, with this STATUS, a second name on its own disk. No bytes move. */
bool ft_keeping_link(uint64_t id, enum ft_kept_form form, int directory, const char *name,
                     const struct stat *status);

/* Copies all of the file that is open for reading as FD. */
void ft_keeping_copy(uint64_t id, int fd, const struct stat *status);

/* Copies that may well not be needed take at most a tenth of the process's time. The first says
 * whether one of this many BYTES fits, and the second counts one that began at START. */
bool ft_keeping_is_cheap(uint64_t bytes);
void ft_keeping_count_time(int64_t start);

/* As ft_keeping_copy, within that share. */
void ft_keeping_copy_if_cheap(uint64_t id, int fd, const struct stat *status);

void ft_keeping_drop(uint64_t id, enum ft_kept_form form);

/* An undo file that is being filled. Zeroed, it has yet to be made. */
struct ft_undo_file {
    struct ft_keep *keep;
    uint64_t end;
    bool is_lost;
};

/* Adds RANGE of the file that the program has open as FD. */
void ft_keeping_add_range(uint64_t id, struct ft_undo_file *undo, int fd, const struct stat *status,
                          struct ft_range range);
