/* What a restore is asked to do, and what it has done. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ft_restore {
    const char *to; /* a folder to have the fast path's tree instead; or NULL */
    /* A file that was being written anew gets the version to restart from, and what the earlier
     * attempts of `ftshim run` saved counts too. */
    bool for_restart;
    const char *host; /* whose files to take; NULL for every one's */
    int64_t rank;     /* the same, with FT_NONE */
    void (*tell)(bool well, const char *line);
};

struct ft_restored {
    bool is_well;
    int restart_files;   /* that are in place for a restart, companions aside */
    bool leaves_unsound; /* a file that is not fit to restart from lies where the program will look
                          */
};
