/* Where a work directory keeps its runs: in .ftshim for the user who came first, and in .ftshim.UID
 * for each other one. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "tools/support/values.h"

/* Makes this user's if need be, and returns its name; or NULL. */
const char *ft_folders_make_own(const char *work_dir, struct ft_error *error);

/* Adds the folders of WORK_DIR's runs, oldest first. Where USER has a folder apart, the first gives
 * only that user's runs. */
int ft_folders_of_user(struct ft_texts *folders, const char *work_dir, uid_t user,
                       struct ft_error *error);
int ft_folders_of_all(struct ft_texts *folders, const char *work_dir, struct ft_error *error);

/* Has the run in FOLDER be found from DIRECTORY too. */
void ft_folders_point_to(const char *folder, const char *directory);

/* The work directory that the run's FOLDER is in. */
const char *ft_folders_work_dir(const char *folder);
