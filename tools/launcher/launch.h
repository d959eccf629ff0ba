/* One launch of a command under the preload, from its start to the end of its rescues. */
#pragma once

#include "tools/report/run.h"

struct ft_launch {
    int status; /* the command's, from wait */
    /* The first run that it made and that failed, or else the last. With none, there is no folder.
     */
    const char *folder;
    struct ft_run run;
    bool failed; /* some run did, whatever the status */
};

/* The signal by which `ftshim run` was asked to stop, or 0. */
int ft_launch_stop_signal(void);

/* Sets the preload, and starts passing signals on. WORDS are the command's. */
int ft_launch_prepare(char **words, bool may_restart, struct ft_error *error);

/* The caller frees the run. */
struct ft_launch ft_launch(struct ft_texts arguments, const struct ft_settings *settings);
