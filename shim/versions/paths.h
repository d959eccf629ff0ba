/* Room for paths, away from the stack: a signal handler's may be smaller than two of them. */
#pragma once

#include <limits.h>
#include <stdint.h>

/* A file's canonical path, and what its events are to say of where it lies. */
struct ft_event_path {
    char text[PATH_MAX];
    uint16_t flags, tree_offset;
    char current[PATH_MAX]; /* the process's directory */
};

/* Declares a pointer to one, which lasts until the end of the block. It is NULL if memory is out.
 */
#define FT_EVENT_PATH(name)                                                                        \
    struct ft_event_path *name __attribute__((cleanup(ft_paths_give_back))) = ft_paths_borrow()

struct ft_event_path *ft_paths_borrow(void);
void ft_paths_give_back(struct ft_event_path **path);
