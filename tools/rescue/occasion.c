#include "tools/rescue/occasion.h"

const struct ft_permissions ft_permissions_on[FT_OCCASIONS] = {
    [FT_ON_FAILURE] =
        {
            .ranks = FT_RANKS_STOPPED,
            .changes_sources = true,
            .takes_files_in_place = true,
            .takes_companions = true,
            .consumes_mirrors = true,
        },
    [FT_ON_DEATH] =
        {
            .ranks = FT_RANKS_GONE,
            .changes_sources = true,
            .takes_files_in_place = true,
            .takes_companions = true,
            .consumes_mirrors = true,
        },
    [FT_ON_SUSPICION] =
        {
            .is_provisional = true,
        },
    [FT_ON_SUCCESS] =
        {
            .takes_companions = true,
            .consumes_mirrors = true,
        },
    [FT_ON_REQUEST] =
        {
            .takes_files_in_place = true,
            .takes_only_commits = true,
            .is_independent = true,
        },
    [FT_ON_SYNC] =
        {
            .takes_only_commits = true,
        },
};
