/* Which files have lain below the folders that a job renamed. With it, a rename costs as much as
 * its folder holds, however many other files there are. */
#pragma once

#include "tools/support/values.h"

struct ft_job_file;

FT_LIST(ft_contents, struct ft_job_file *);

struct ft_contents_index {
    struct ft_map places; /* by folder, counted from 1 */
    FT_LIST(, struct ft_contents) folders;
};

/* Only the folders that are watched have their contents noted. */
void ft_contents_watch(struct ft_contents_index *index, const char *folder);

/* Notes that FILE has come to have PATH, which may be NULL. */
void ft_contents_add(struct ft_contents_index *index, struct ft_job_file *file, const char *path);

/* Removes and returns those noted below FOLDER. Some may have left it since. */
struct ft_contents ft_contents_take(struct ft_contents_index *index, const char *folder);
void ft_contents_put_back(struct ft_contents_index *index, struct ft_job_file *file,
                          const char *folder);

void ft_contents_free(struct ft_contents_index *index);
