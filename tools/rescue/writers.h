/* Whether the ranks of a parallel file can still write it. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

/* Fills in the attempt's `writers`. After a failure, it waits a while for other hosts to stop. */
void ft_writers_await(struct ft_attempt *attempt);
