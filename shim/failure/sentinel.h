/* The sentinel: a thread that sleeps until there is something to flush or to tell the guardian.
 * It never calls MPI, and takes none of the program's signals. */
#pragma once

#include "common/error.h"

int ft_sentinel_start(struct ft_error *error);
