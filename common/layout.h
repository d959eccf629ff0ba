/* Where the parts of the installed tree are, from one another. So the tree can be moved. */
#pragma once

#include "common/error.h"

enum ft_part {
    FT_LIBRARY,
    FT_COMMAND,
    FT_GUARDIAN,
    FT_VERIFIER,
    FT_SYMBOLIZER,
    FT_UNWINDER,
    FT_CONFIGURATION
};

/* The PATH of PART, given that the part SELF lies in the canonical folder HERE. */
int ft_layout_find(char *path, enum ft_part part, enum ft_part self, const char *here,
                   struct ft_error *error);

/* The same, for code that is in a shared library: one in the library's folder, or in the helpers'.
 */
int ft_layout_find_from_library(char *path, enum ft_part part, enum ft_part self,
                                struct ft_error *error);
