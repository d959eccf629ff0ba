/* Gathering the evidence about a file. It only reads. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

/* Opens the record's file, and takes a hold on it if the rescue may change it. The error's code is
 * ENOENT if it is gone, or if another file has its place. */
int ft_look_open(struct ft_attempt *attempt);
void ft_look_close(struct ft_attempt *attempt);

/* Gathers all that can be known before anything is written, and opens the view of the best version.
 * It also sets the entry's basis, and the earlier entry that this attempt competes with. */
int ft_look(struct ft_attempt *attempt);

/* Only the evidence about the last commit below BEFORE, with the view on that commit. */
void ft_look_at_commit(struct ft_attempt *attempt, uint64_t before);

/* The same for the commit that the attempt's entry was saved from. It fails unless the file can
 * still be rolled back to that. */
int ft_look_at_saved_commit(struct ft_attempt *attempt);

/* Syncs FD, the file at PATH, while the verifier reads it. It fails if the sync does. */
int ft_look_through_verifier(struct ft_attempt *attempt, int fd, const char *path);

/* If the verdict wants an older version and there is one, opens it as OLDER. The second call makes
 * that the attempt's view. */
bool ft_look_for_older(struct ft_attempt *attempt, struct ft_view *older);
void ft_look_at_older(struct ft_attempt *attempt, const struct ft_view *older);
