/* Where a wrapped call of a format's library goes. With several libraries in a process, that
 * depends on the caller.
 */
#pragma once

#include "shim/formats/library.h"

#define FT_MOST_ROUTES 32

struct ft_route {
    uintptr_t start, end; /* of the calling object */
    void *function;
    struct ft_library *library; /* or NULL */
};

/* Those of one function that are known. Zeroed, it is empty. */
struct ft_routes {
    _Atomic int reserved;
    struct ft_route all[FT_MOST_ROUTES];
};

/* MARK is a symbol that only the libraries in question define. LIBRARY_AT gives a new route its
 * `library`, and may be NULL. */
struct ft_route ft_routes_find(struct ft_routes *known, const char *mark, const char *name,
                               uintptr_t caller,
                               struct ft_library *(*library_at)(uintptr_t address));
