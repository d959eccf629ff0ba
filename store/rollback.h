/* Rolling a file back where it lies. Only for a file that nobody is writing. */
#pragma once

#include "store/copy.h"
#include "store/view.h"

/* Whether FD's file is as an earlier ft_rollback with this UNDONE left it, in the series EPOCH. */
bool ft_rollback_left_it(const char *undone, uint64_t epoch, int fd);

/* Makes VIEW's file, which is open for writing, equal to VIEW. What that replaces goes first into
 * the durable journal with the stem UNDONE, whose view is therefore the file as it was found.
 * An interrupted call can be repeated. PATH is for messages. A file that will not outlive its host
 * need not be DURABLE, and nothing is then synced. */
int ft_rollback(struct ft_view *view, const char *undone, const char *path, bool durable,
                const struct ft_guard *guard, struct ft_error *error);
