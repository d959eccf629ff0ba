/* Keeping the version before of a file that is being written anew, as STEM.previous. Until the
 * file's first commit that stands in for its journal, and it goes when the file is closed. */
#pragma once

#include "shim/files/track.h"

/* FD's file is about to be truncated. Where nobody could tell the difference, this exchanges it for
 * an empty one, closes FD, and returns the new one's descriptor, attached. Otherwise it returns -1.
 */
int ft_previous_exchange(int fd, int flags, struct ft_opener opener, const char *name);

/* Otherwise it is copied. */
void ft_previous_copy(struct ft_file *file);

/* Whether STATE can take that many BYTES for it. */
bool ft_previous_fits(struct ft_state *state, uint64_t bytes);

/* Copies RANGE of FD's file into the file at PATH, which others may be filling too. */
bool ft_previous_copy_part(int fd, const char *path, struct ft_range range, bool durable);

/* Makes the whole copy at PATH the version before of FILE. */
bool ft_previous_adopt(struct ft_file *file, const char *path);
