/* Why a rescue is being made, and what it may do on each such occasion. */
#pragma once

#include <stdbool.h>

enum ft_occasion {
    FT_ON_FAILURE,   /* the job has failed, and the ranks that are left have been stopped */
    FT_ON_DEATH,     /* the ranks are gone, or those that are left have gone on */
    FT_ON_SUSPICION, /* the job looks stuck, but may be healthy */
    FT_ON_SUCCESS,   /* the job has succeeded, and its files are to be staged out */
    FT_ON_REQUEST,   /* a snapshot of a live job */
    FT_ON_SYNC,      /* the mirrors of a live job are due to be brought up to date */
    FT_OCCASIONS
};

enum ft_ranks_are { FT_RANKS_RUNNING, FT_RANKS_STOPPED, FT_RANKS_GONE };

struct ft_permissions {
    enum ft_ranks_are ranks;
    bool changes_sources;      /* it may roll the job's own files back */
    bool takes_files_in_place; /* and not only those on the fast path */
    bool takes_companions;
    bool consumes_mirrors;   /* a mirror may become the published copy */
    bool takes_only_commits; /* bytes as found would be torn, since the job goes on writing */
    bool is_provisional; /* its copies displace nothing, and are withdrawn if the job succeeds */
    /* It is made beside the guardians' work, into a folder of its own. So it cannot count on a
     * stopped rank to stay stopped, and need not agree on names with other hosts. */
    bool is_independent;
};

extern const struct ft_permissions ft_permissions_on[FT_OCCASIONS];
