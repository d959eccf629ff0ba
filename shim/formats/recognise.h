/* Recognising a library of formats.def in the code that has called the shim. */
#pragma once

#include "shim/formats/library.h"

/* The library whose code is at ADDRESS, or NULL. It is added to those found if it is new, which
 * takes the loader's lock. */
struct ft_library *ft_library_at(uintptr_t address);
