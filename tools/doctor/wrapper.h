/* What a shell script would start, from its text alone. No command of its own is run. */
#pragma once

#include "tools/support/values.h"

struct ft_wrapper {
    /* The words of each command, with an empty one after it. Variables are expanded where they can
     * be. */
    struct ft_texts words;
    int loses_preload; /* the line that takes LD_PRELOAD away, or 0 */
};

/* The script's variables are set in this process, so that its search paths count. The caller frees
 * the list. */
struct ft_wrapper ft_wrapper_read(const char *path);
