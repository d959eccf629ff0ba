/* What a Python script would import. Its interpreter is run, and the script is not. */
#pragma once

#include "common/error.h"
#include "tools/support/values.h"

struct ft_imports {
    struct ft_texts extensions; /* the paths of compiled modules */
    struct ft_texts missing;    /* the names that it needs at once, and that are not there */
    bool is_cut;                /* the search took too long */
};

/* With a MODULE, SCRIPT is "-m". The caller frees the lists. */
int ft_imports_find(struct ft_imports *imports, const char *interpreter, const char *script,
                    const char *module, struct ft_error *error);
