/* Where a NAME that the file at PATH refers to can lead, going by the text alone. */
#pragma once

#include <stdbool.h>

const char *ft_target_resolve(const char *path, const char *name);

/* The same for a name with %b, which stands for a numbered series. */
const char *ft_target_glob(const char *path, const char *name);

/* Whether NAME is the end of the path OTHER. HDF5 also looks in the program's current directory,
 * which only that can show. */
bool ft_target_ends_path(const char *other, const char *name);

/* Whether it can lead to the file at OTHER, in any of those ways. */
bool ft_target_may_be(const char *path, const char *name, const char *other);
