/* Protected files whose records cannot be found. Something has deleted the records, or this process
 * does not see their folder. The host's log of files still names the files. Private to this folder.
 */
#pragma once

#include "tools/rescue/attempt.h"

/* Saves the files at PATHS as they are. */
void ft_unrecorded_save(struct ft_rescue *rescue, struct ft_texts paths);
