/* Which files have lain below the folders that a job renamed. With it, a rename costs as much as
 * its folder holds, however many other files there are. */
#pragma once

#include "tools/restart/timeline.h"

FT_LIST(ft_contents, struct ft_job_file *);

/* Returns an index with no files yet, for the folders that TIMELINE renames. */
struct ft_map ft_contents_begin(struct ft_timeline *timeline);

/* Notes that FILE has come to have PATH, which may be NULL. */
void ft_contents_add(struct ft_map *index, struct ft_job_file *file, const char *path);

/* Removes and returns those noted below FOLDER. Some may have left it since. */
struct ft_contents ft_contents_take(struct ft_map *index, const char *folder);

void ft_contents_put_back(struct ft_map *index, struct ft_job_file *file, const char *folder);

void ft_contents_end(struct ft_map *index, const struct ft_timeline *timeline);
