/* Scratch files: those that a program writes, uses and deletes again. They are no part of any
 * checkpoint, however near to one they are written.
 *
 * A checkpoint is deleted too, but only once the next is there or is about to be. So files of like
 * names are scratch if there is none of them afterwards for much longer than there was one. */
#pragma once

#include "tools/restart/timeline.h"

/* Cancels the writes and the deletion of each that has been deleted. */
void ft_scratch_cancel(struct ft_timeline *timeline);
