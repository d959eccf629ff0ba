/* Making the program's folders look as they did at the restart point. Private to this folder. */
#pragma once

#include "tools/report/run.h"
#include "tools/rescue/restore_order.h"

/* Moves what is newer than RUN's restart point out of the program's way. Nothing is deleted. */
void ft_restore_set_aside(const struct ft_restore *restore, const struct ft_run *run,
                          const char *folder, struct ft_restored *result);

/* Where MEMBER is to go. */
const char *ft_restore_place(const struct ft_restore *restore,
                             const struct ft_restart_file *member);

bool ft_restore_wants(const struct ft_restore *restore, const char *host, int64_t rank);
