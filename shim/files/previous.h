/* Keeping the version before of a file that is being written anew, as STEM.previous. Until the
 * file's first commit that stands in for its journal, and it goes when the file is closed.
 *
 * It is a copy. Exchanging the file for an empty one would be quicker, but the program would get
 * another inode, and whoever watches the old one would see no more changes. */
#pragma once

#include "shim/files/file.h"

/* Call before FILE is emptied. */
void ft_previous_copy(struct ft_file *file);

/* Whether STATE can take a copy of FD's file, of which this rank would copy PART. */
bool ft_previous_fits(struct ft_state *state, int fd, uint64_t part);
/* Copies RANGE of FD's file into the file at PATH, which others may be filling too. */
bool ft_previous_copy_part(int fd, const char *path, struct ft_range range, bool durable);
/* Makes the whole copy at PATH the version before of FILE. */
bool ft_previous_adopt(struct ft_file *file, const char *path);
