/* Giving a finished file its name without ever losing what has that name, even against another
 * publisher. That takes rename, and link or else a lock beside the name. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/error.h"

/* Which files give up their name, and are moved to NAME.~N~. A folder or another user's file never
 * does, and an earlier copy that this one supersedes always does. */
enum ft_displaces {
    FT_DISPLACES_ANY,
    FT_DISPLACES_OLDER, /* not one that was written later, unless it is a copy of `source` */
    FT_DISPLACES_NONE,  /* not even an empty one */
};

struct ft_publication {
    const char *name;
    enum ft_displaces displaces;
    const char *if_taken; /* a suffix to use rather than displace a file; or NULL */
    /* If the name is not given up, it fails with EEXIST. Otherwise it becomes NAME.rescued. */
    bool needs_its_name;
    bool syncs_later;    /* the caller syncs the folder, unless a file had to be moved */
    uint64_t supersedes; /* the fingerprint of an earlier copy of ours, which need not be kept */
    const int *source;   /* the descriptor of the file that this is a copy of; or NULL */

    /* Results: */
    char destination[PATH_MAX];
    char displaced[PATH_MAX]; /* empty if nothing was */
    uint64_t fingerprint;
};

/* Moves TEMPORARY, which is whole and synced, into place. On failure it is still there. */
int ft_publish(const char *temporary, struct ft_publication *publication, struct ft_error *error);

/* A number that changes when the file at PATH is replaced or written; 0 if there is none. */
uint64_t ft_publish_fingerprint(const char *path);
uint64_t ft_publish_fingerprint_of(const struct stat *status);

/* Whether the first LENGTH bytes of two open files are the same. */
bool ft_publish_same_content(int left, int right, uint64_t length);
