/* What a flush of ftshim's could not write. HDF5 does not survive a failed flush, so it is told
 * that the writes succeeded. They wait here, where its reads find them, until there is room or
 * until the program asks for a flush of its own. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A write, or with no bytes a truncation to OFFSET. */
struct ft_deferred {
    struct ft_deferred *next;
    uint64_t offset;
    size_t length;
    char *bytes;
};

struct ft_backlog {
    struct ft_deferred *first, *last;
};

bool ft_backlog_add(struct ft_backlog *backlog, uint64_t offset, const void *bytes, size_t length);
void ft_backlog_remove_first(struct ft_backlog *backlog);

/* Tells it of a later change that did reach the file, and that it must not undo. */
void ft_backlog_overtake(struct ft_backlog *backlog, uint64_t offset, const void *bytes,
                         size_t length);

/* Corrects a read of LENGTH bytes that gave COUNT, and returns the new count. */
size_t ft_backlog_correct(const struct ft_backlog *backlog, uint64_t offset, char *buffer,
                          size_t length, size_t count);
