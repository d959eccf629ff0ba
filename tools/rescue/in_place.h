/* Rolling a file back where it lies. What that replaces is kept in RUN/undone. Private to this
 * folder. */
#pragma once

#include "tools/rescue/attempt.h"

/* Saves a file that is not on the fast path, and fills in the entry. */
int ft_in_place_mend(struct ft_attempt *attempt);

/* Makes a source on the fast path the same as its copy. The attempt has the copy's entry, and no
 * view yet. */
void ft_in_place_mend_source(struct ft_attempt *attempt);
