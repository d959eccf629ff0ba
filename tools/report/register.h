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

struct ft_file_log {
    bool is_found;
    bool is_full; /* so files that were written later are missing */
    struct ft_texts written, protected;
};

struct ft_file_log ft_register_read_log(const char *folder);
void ft_register_free_log(struct ft_file_log *log);
