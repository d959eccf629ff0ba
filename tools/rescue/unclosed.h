/* Whether the kept version before of a file is one that an earlier job left open. Such a version
 * may be half written. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

struct ft_version_before {
    int fd;
    char path[PATH_MAX];
    struct stat status;
    struct ft_view view;
    bool was_left_open;
    struct ft_entry of_then; /* what the earlier job's report says of it; or blank */
};

/* Returns false if none is kept. Otherwise the caller closes `fd`. */
bool ft_unclosed_examine(const struct ft_attempt *attempt, struct ft_version_before *version);

/* Whether one is kept that was left open, and that no rescue has made sound. */
bool ft_unclosed_may_be_torn(const struct ft_attempt *attempt);
