/* Finding this host's guardian, or starting it. */
#pragma once

#include "common/error.h"

#define FT_GUARDIAN_REFUSED (-2) /* it runs, but cannot use the work directory */

/* Sets ft_rank.guardian and ft_rank.slot, and on rank 0 the hub's address. */
int ft_guardian_attach(struct ft_error *error);
