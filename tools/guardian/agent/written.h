/* The files other than protected ones that this host's ranks have written on the fast path. */
#pragma once

#include "common/place.h"
#include "tools/report/manifest.h"

void ft_written_list(struct ft_listed_files *files, const struct ft_places *places);

/* Changes whenever that list would. For one thread only. */
uint64_t ft_written_digest(const struct ft_places *places);
