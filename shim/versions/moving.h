/* The acts on names: renames, deletions, new folders and symbolic links. Each function is called
 * before the program's call, and returns the act's id, or 0 if it is of no concern. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

uint64_t ft_moving_rename(int from_directory, const char *from, int to_directory, const char *to,
                          bool swaps);
uint64_t ft_moving_delete(int directory, const char *name);
uint64_t ft_moving_make_folder(int directory, const char *name);

/* For a name that appears with all its content, as a link does. */
uint64_t ft_moving_make_name(int directory, const char *name);

/* Call after the program's call, with its RESULT, which this returns. */
int ft_moving_end(uint64_t id, int result);
