/* Giving each of a run's files a name that no other file of the run has. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

/* Fills PATH with the record's name in the target folder, or with a variant if that is taken. */
int ft_names_choose(struct ft_attempt *attempt, char *path);
