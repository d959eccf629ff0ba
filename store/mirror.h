/* A mirror: a copy of a protected file in the work directory, STEM.data, with a record and a
 * durable journal of its own. Cut off at any point, its view is an exact commit of the source. */
#pragma once

#include "store/journal.h"
#include "store/record.h"
#include "store/view.h"

struct ft_mirror {
    char stem[PATH_MAX];
    char data_path[PATH_MAX];
    int data_fd;
    struct ft_journal journal;
    struct ft_commit staged;
    bool changed; /* by ft_mirror_stage */
};

/* Opens the mirror of the file that SOURCE describes, making an empty one if need be. */
int ft_mirror_open(struct ft_mirror *mirror, const char *stem, const struct ft_record *source,
                   struct ft_error *error);

/* Writes what differs from VIEW, a commit in the journal SOURCE_STEM. The mirror's data is then
 * VIEW's, but its last commit is still the old one. */
int ft_mirror_stage(struct ft_mirror *mirror, struct ft_view *view, const char *source_stem,
                    struct ft_error *error);

int ft_mirror_commit(struct ft_mirror *mirror, struct ft_error *error);
void ft_mirror_close(struct ft_mirror *mirror);
