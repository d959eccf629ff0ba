/* Logging the acts on a protected file, for the restart point. The first write after it is opened
 * begins one, and each commit of the program's ends one or is one. Its journal and its version
 * before have the old bytes, so nothing is copied for this. */
#pragma once

#include "shim/files/file.h"

/* Call before the file changes. With EMPTIES, all its bytes are about to go. */
void ft_acts_note_change(struct ft_file *file, bool empties);

/* Call once its version before is kept at PATH. */
void ft_acts_note_previous(struct ft_file *file, const char *path);

/* Whether a restart point could need the commit before the one that the program is making. */
bool ft_acts_need_commit_before(const struct ft_file *file);

/* Call once the program's commit is stored. It CLOSES the file or flushes it. OLDER is the segment
 * with the program's commit before that, to be kept; or NULL. */
void ft_acts_note_commit(struct ft_file *file, bool closes, struct ft_journal_segment *older);

/* Call once the version before has been kept or could not be, just before the file is emptied. */
void ft_acts_note_emptying(struct ft_file *file);
