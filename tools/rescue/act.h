/* Taking one file through a rescue, and adding its entry to the results. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

void ft_act_on_file(struct ft_rescue *rescue, const char *stem, const struct ft_record *record);

/* Call once every file has had that. If a file on the fast path has a sound copy and no writer,
 * this makes the source the same as the copy. */
void ft_act_on_source(struct ft_rescue *rescue, const char *stem, const struct ft_record *record);
