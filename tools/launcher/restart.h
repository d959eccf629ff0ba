/* Whether to launch again after a failure, and on which hosts. */
#pragma once

#include "tools/launcher/hostfile.h"
#include "tools/launcher/launch.h"

struct ft_restarts {
    long most;
    long fewest_hosts;        /* 0 to work it out */
    const char *probe;        /* a shell command that succeeds if the host $1 is well; or NULL */
    bool same_command;        /* so later attempts need as many slots as the first */
    struct ft_hostfile hosts; /* empty without a host file */
    /* What earlier attempts showed: */
    long ranks;
    const char *last_failure;
    struct ft_entries last_files;
    bool last_was_barren;
};

/* Judges the failure of attempt number ATTEMPT, and drops hosts. If there is to be no other
 * attempt, it says why and returns false. */
bool ft_restarts_allow(struct ft_restarts *restarts, const struct ft_launch *launch, long attempt);
