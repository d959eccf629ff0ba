/* One pass over the mirrors of the host's protected files. */
#pragma once

#include "tools/rescue/rescue.h"

struct ft_mirror_sizes {
    uint64_t all, missing; /* the bytes that the mirrors are to have, and those that they lack */
};

/* Without WITH_CLOSED, a file that is closed gets no mirror, though one that it has is kept up. */
struct ft_mirror_sizes ft_mirrors_measure(const struct ft_rescue *rescue, bool with_closed);
int ft_mirrors_update(struct ft_rescue *rescue, bool with_closed, struct ft_error *error);
