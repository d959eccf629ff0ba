/* Copying a run's rescued files back to where the program had them. Nothing that differs from them
 * is overwritten. */
#pragma once

#include "tools/report/run.h"
#include "tools/rescue/restore_order.h"

struct ft_restored ft_restore(const struct ft_restore *restore, const char *folder);
