/* Changing a protected file: the journal first, and then the file. It needs the lock of file.h. */
#pragma once

#include "shim/files/file.h"

/* A truncation is to OFFSET, and has no LENGTH. */
struct ft_change {
    int fd;
    const void *bytes;
    size_t length;
    off_t offset;
    bool at_position; /* of the descriptor */
};

/* The bare call, for any file. It needs no lock. */
ssize_t ft_change_perform(const struct ft_change *change);

/* On a thread that is flushing for ftshim, a change that fails goes into the file's backlog. */
ssize_t ft_change_file(struct ft_file *file, const struct ft_change *change);

/* Writes the backlog out. Fails, with errno, if some of it is left. */
int ft_change_catch_up(struct ft_file *file);
