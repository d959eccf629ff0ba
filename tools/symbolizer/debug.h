/* What a module's symbols and debugging information say of an address. */
#pragma once

#include <elfutils/libdwfl.h>

#include "tools/report/run.h"

/* The function there, and those that it is inlined in. It is empty rather than a guess. The caller
 * frees the list. */
struct ft_sources ft_debug_names(Dwfl_Module *module, Dwarf_Addr address);
