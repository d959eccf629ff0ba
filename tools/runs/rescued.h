/* What the runs in and above a file's folder say of it. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct ft_rescued {
    const char *digest;  /* that it should have; or empty */
    const char *state;   /* or NULL, if it is not as a rescue left it */
    const char *caution; /* what a reader should know; or NULL */
    bool is_in_live_run;
};

struct ft_rescued ft_rescued_find(const char *path, const struct stat *status);
