/* Naming frames. Debugging information can be huge or broken, so another program reads it, under a
 * deadline. ftshim-symbolizer takes a run's JSON, with the frames to name as its `names`, and
 * writes a line of JSON for each name that it finds. */
#pragma once

#include "tools/report/run.h"

/* Adds what RUN's `names` lack for its cause and stacks. SPARE is a file that may be the program
 * even if that has been rebuilt; or NULL. */
void ft_names_find(struct ft_run *run, const char *spare, int64_t patience);
