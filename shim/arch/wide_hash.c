#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx2")
#endif

#include "shim/arch/wide_hash.h"

#include "common/hash.h"

uint64_t ft_wide_hash(const void *bytes, size_t length)
{
    return XXH3_64bits(bytes, length);
}
