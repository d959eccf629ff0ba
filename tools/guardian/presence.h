/* This host's file in the run's folder. A thread keeps it fresh. */
#pragma once

#include "tools/guardian/guardian.h"

/* The host's description, as in that file. The caller frees it. */
json_t *ft_presence_describe(void);

/* Writes the file, and then starts the thread. */
int ft_presence_start(struct ft_error *error);

/* Says that a rescue is running or has stopped. */
void ft_presence_busy(bool busy);

/* Removes the file for good. With work left for `ftshim recover`, it only marks it as ended. */
void ft_presence_end(bool work_left);

/* Tells the `ftshim run` that started the job, if any, a line of news. */
void ft_presence_tell_launcher(const char *word);
