/* A host's note of each run that may have left something on it, for `ftshim recover --local`. It is
 * a file in the first of /var/tmp, /tmp and /dev/shm that takes it, with the path of the run's
 * folder. */
#pragma once

#include "tools/support/values.h"

void ft_register_add(const char *folder);
void ft_register_remove(const char *folder);

/* The folders of this user's runs on this host. The caller frees the list. */
struct ft_texts ft_register_list(void);
