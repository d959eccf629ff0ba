/* XXH3-64 with wider vectors than every processor has. Call it only if ft_arch_is_wide. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t ft_wide_hash(const void *bytes, size_t length);
