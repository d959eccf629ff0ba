/* Saving a file by copying it to the work directory. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

/* Publishes the newest version that the verifier accepts, and fills in the entry. The error's code
 * is ESTALE if the file changed meanwhile, so that it needs another look. */
int ft_copy_attempt(struct ft_attempt *attempt);
