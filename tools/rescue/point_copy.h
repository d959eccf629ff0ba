/* Making a host's part of a copy of the restart point, which tools/restart/copies.h describes. */
#pragma once

#include <sys/stat.h>

#include "tools/rescue/rescue.h"

struct ft_pinned_file {
    const struct ft_act *version;
    const char *path;
    struct stat status;
};

/* The host's closed files on the fast path, as of one moment. It is valid as long as the rescue. */
struct ft_point_plan {
    FT_LIST(, struct ft_pinned_file) files;
    bool is_settled; /* no checkpoint is under way, and none is in doubt */
    uint64_t digest; /* of which versions they are; 0 if there is none */
    uint64_t bytes;
    int64_t period; /* the shortest time for which one lasts that is not kept whole; or 0 */
};

/* Without WITH_PROTECTED, it leaves those out that have a journal. The caller frees its list. */
struct ft_point_plan ft_point_copy_plan(struct ft_rescue *rescue, bool with_protected);

/* Writes the host's part in the folder COPY. What an EARLIER one has is not written again. That may
 * be NULL. */
int ft_point_copy_make(struct ft_rescue *rescue, const struct ft_point_plan *plan, const char *copy,
                       const char *earlier, struct ft_error *error);

/* A file in one of the copies that is just like the one at PATH; or NULL. */
const char *ft_point_copy_of(struct ft_rescue *rescue, const char *path);
