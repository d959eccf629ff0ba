/* FTSHIM_RESTORE_FROM: each host puts back the files of the ranks that it has now. */
#pragma once

#include "tools/guardian/agent/ranks.h"

/* Call once RANK is listed, and before it is welcomed. The host's ranks wait until all is back. */
void ft_restoring_begin(struct ft_local *rank);
