/* Logging the acts on a protected file, for the restart point. The first write after it is opened
 * begins one, and each commit of the program's ends one or is one. Its journal and its version
 * before have the old bytes, so nothing is copied for this. */
#pragma once

#include "shim/files/file.h"

/* Call around an opening that may make the file NAME, and the recording of it, so that a kill does
 * not leave an empty file that no act tells of. These two need no lock. */
void ft_acts_before_opening(const char *name);
void ft_acts_after_opening(void);

/* Call before the file is given a record. */
void ft_acts_note_opening(struct ft_file *file, const struct stat *status);

/* Call before the file changes. With EMPTIES, all its bytes are about to go. */
void ft_acts_note_change(struct ft_file *file, bool empties);

/* Call once its version before is kept at PATH. */
void ft_acts_note_previous(struct ft_file *file, const char *path);

/* Whether a restart point could need the commit before the one that the program is making. */
bool ft_acts_need_commit_before(const struct ft_file *file);

/* Call before the program's commit is stored, with the PATH of a segment that undoes it. Returns
 * whether that is kept. With NULL, the commit before is lost. */
bool ft_acts_keep_commit_before(struct ft_file *file, const char *path);

/* Call after that, if the commit could not be stored. */
void ft_acts_forget_commit_before(struct ft_file *file);

/* Call once the program's commit is stored. It CLOSES the file or flushes it. */
void ft_acts_note_commit(struct ft_file *file, bool closes);

/* Call in its place, if nothing has changed since the program's last commit. */
void ft_acts_note_no_change(struct ft_file *file, bool closes);

/* Call once the version before has been kept or could not be, just before the file is emptied. */
void ft_acts_note_emptying(struct ft_file *file);
