/* One launch of a command under the preload, from its start to the end of its rescues. */
#pragma once

#include "store/settings.h"
#include "tools/run/json.h"

struct ft_launch {
    int status;      /* the command's, from wait */
    json_t *folders; /* of the runs that it made */
    json_t *report;  /* of the first that failed, or else the last; NULL if there was none */
    const char *folder;
    bool failed; /* some run did, whatever the status */
};

/* The signal by which `ftshim run` was asked to stop, or 0. */
int ft_launch_stop_signal(void);

/* Sets the preload, and starts passing signals on. */
int ft_launch_prepare(struct ft_error *error);

/* ARGUMENTS is a JSON array of strings. */
struct ft_launch ft_launch(const json_t *arguments, const struct ft_settings *settings);
void ft_launch_free(struct ft_launch *launch);
