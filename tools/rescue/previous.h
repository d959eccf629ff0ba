/* A program that writes a file anew empties it first, so the shim keeps the version before. This
 * publishes that as NAME.previous. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

/* Also says in the file's entry which version to restart from. Call it once the file itself has
 * been dealt with. */
void ft_previous_save(struct ft_rescue *rescue, const char *stem, const struct ft_record *record);
