/* Writing a view out whole, into a new file. */
#pragma once

#include "store/view.h"

#define FT_DIGEST_SIZE 33 /* XXH3-128 in hexadecimal, as `xxh128sum` prints it */

/* Copies VIEW to the empty file FD, keeping holes, and hashes it on the way. With an FD of -1 it
 * only hashes. The caller syncs. PATH is for messages. */
int ft_copy_whole(struct ft_view *view, int fd, const char *path, char digest[FT_DIGEST_SIZE],
                  struct ft_error *error);
