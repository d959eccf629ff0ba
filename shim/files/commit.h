/* Commits, and what other processes that write the file mean for them. */
#pragma once

#include "shim/files/file.h"

void ft_commit_file(struct ft_file *file, enum ft_author author, uint32_t flags);

/* Call when ftshim will not flush the file periodically. Where the program's own flushes are
 * unseen, its last commit may then be far older than what the file as it is would give. */
void ft_commit_forgo(struct ft_file *file);

/* Whether a flush of ftshim's cannot undo what another process has written, or in a HEALTHY job
 * may yet write. */
bool ft_commit_is_ours_alone(struct ft_file *file, bool healthy);
