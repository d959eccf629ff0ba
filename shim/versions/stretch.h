/* One stretch of writing a file, from its first change to its close. */
#pragma once

#include <sys/stat.h>

#include "shim/versions/events.h"

/* Zeroed, none is under way. */
struct ft_stretch {
    uint64_t id;
    uint16_t flags;
    uint64_t old_size;
    const void *exception; /* that Python was handling when the file was opened */
};

/* Begins an act on the file at PATH, which has this STATUS, or NULL if it is about to be made. */
void ft_stretch_begin(struct ft_stretch *act, const struct ft_event_path *path,
                      const struct stat *status, uint16_t flags);

/* Says that it is about to change old bytes. */
void ft_stretch_overwrite(const struct ft_stretch *act);

/* Ends it. STATUS is the file's now, or NULL if that tells nothing. A TIME of 0 is now. */
void ft_stretch_end(struct ft_stretch *act, const struct stat *status, uint16_t flags,
                    int64_t time);

/* For an act that has only emptied the file. This thread's next act on it is the same one. */
void ft_stretch_leave_to_next(const struct ft_stretch *act, const struct stat *status);

void ft_stretch_cancel(struct ft_stretch *act);
