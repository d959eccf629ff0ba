/* How much each of a host's keeps may hold. Kept versions and journals have one budget on each
 * disk: a quarter of the space, quota or memory that would be free without them. Versions give way
 * first. */
#pragma once

#include "common/protocol.h"

enum ft_pressure { FT_KEEPS_NOTHING, FT_KEEPS_LITTLE, FT_KEEPS_MUCH };

void ft_allowances_start(struct ft_disks *shared);

/* Works them out again for the keeps that are in use, and empties any that is past its own. */
enum ft_pressure ft_allowances_update(struct ft_disks *shared);
