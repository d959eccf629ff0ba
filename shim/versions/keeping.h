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

/* The same, for a file that may well not need it. All such copies together take at most a tenth of
 * the process's time. */
void ft_keeping_copy_if_cheap(uint64_t id, int fd, const struct stat *status);

/* An undo file that is being filled. Zeroed, it has yet to be made. */
struct ft_undo_file {
    struct ft_keep *keep;
    uint64_t end;
    bool is_lost;
};

/* Whether anyone has a record lock on FD's file. The shim must then close no descriptor of it,
 * since that would give up those of this process. */
bool ft_keeping_is_locked(int fd);

/* Adds RANGE of the file that the program has open as FD. */
void ft_keeping_add_range(uint64_t id, struct ft_undo_file *undo, int fd, const struct stat *status,
                          struct ft_range range);
