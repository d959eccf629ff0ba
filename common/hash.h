/* xxHash, inlined so that the preloaded library needs only libc. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
