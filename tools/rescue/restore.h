/* Copying a run's rescued files back to where the program had them. Nothing that differs from them
 * is overwritten. */
#pragma once

#include "tools/report/run.h"

struct ft_restore {
    const char *to; /* a folder to have the fast path's tree instead; or NULL */
    /* A file that was being written anew gets the version to restart from, and what the earlier
     * attempts of `ftshim run` saved counts too. */
    bool for_restart;
    const char *host; /* whose files to take; NULL for every one's */
    int64_t rank;     /* the same, with FT_NONE */
    void (*tell)(bool well, const char *line);
};

/* Returns whether all is well. */
bool ft_restore(const struct ft_restore *restore, const char *folder);
