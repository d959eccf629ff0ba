/* Host files, in Hydra's form (NAME:SLOTS) and Open MPI's (NAME slots=SLOTS). */
#pragma once

#include "tools/run/json.h"

/* An array with {"line", "name", "slots"} for each line that names a host; "slots" is 0 where none
 * is given. NULL if the file is bad. */
json_t *ft_hostfile_read(const char *path, struct ft_error *error);

/* Writes the lines of those HOSTS that have no "dropped". */
int ft_hostfile_write(const char *path, const json_t *hosts, struct ft_error *error);

/* Whether the NAME in a host file and a host's OWN name are of one host. */
bool ft_hostfile_same_host(const char *name, const char *own);
