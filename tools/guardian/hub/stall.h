/* How long the job has made no progress, against how long it has paused before. */
#pragma once

#include "common/base.h"

void ft_stall_note_progress(void);

/* Call at least once a second. ALL_ARE_IDLE says that no host's last beat told of progress. Returns
 * the time since the last that did. */
int64_t ft_stall_watch(bool all_are_idle);

/* Whether it has stood still for LEAST, and for this many TIMES its longest earlier pause. */
bool ft_stall_exceeds(int64_t least, int times);

/* From now until there is progress, the job counts as stalled. Returns whether that is news. */
bool ft_stall_declare(void);

/* When a stalled job last made progress, by the wall clock; or 0. */
int64_t ft_stall_since(void);
