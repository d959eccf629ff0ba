/* A host's note of each run that may have left something on it, for `ftshim recover --local`. It is
 * a file in the first of /var/tmp, /tmp and /dev/shm that takes it, with the path of the run's
 * folder. The host's log of the run's files follows that; see common/file_log.h. */
#pragma once

#include "tools/support/values.h"

/* Returns the file's path, which is empty if no folder took it. */
const char *ft_register_add(const char *folder);
void ft_register_remove(const char *folder);

/* The folders of this user's runs on this host. The caller frees the list. */
struct ft_texts ft_register_list(void);

/* The path of this host's note of the run in FOLDER, or NULL. */
const char *ft_register_find(const char *folder);

/* The earlier parts of the log have these after that path. */
#define FT_REGISTER_OLDER ".older"
#define FT_REGISTER_OLDEST ".oldest"
