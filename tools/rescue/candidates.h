/* The job's files on the fast path that have no journal. Private to this folder. */
#pragma once

#include "tools/rescue/rescue.h"

/* In the order in which they are worth copying. */
enum ft_worth { FT_WORTH_REFERRED_TO, FT_WORTH_KNOWN_FORMAT, FT_WORTH_OTHER };

struct ft_candidate {
    const char *path;
    const char *name; /* to copy it to; or NULL, and then the reason why not */
    const char *reason;
    const char *in_tree; /* as in an entry; or NULL */
    int64_t rank, bytes;
    bool is_in_restart_point; /* which comes before all others */
    enum ft_worth worth;
};

FT_LIST(ft_candidates, struct ft_candidate);

/* Those that no earlier call has given. Unless it is for ONLY_RESTART_POINT, call it once the
 * protected files have their entries. The caller frees the list. */
struct ft_candidates ft_candidates_find(struct ft_rescue *rescue, bool only_restart_point);
