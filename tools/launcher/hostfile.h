/* A launcher's host file, in Hydra's form (NAME:SLOTS) or Open MPI's (NAME slots=SLOTS). */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "tools/support/values.h"

struct ft_host_line {
    const char *text, *name;
    long slots; /* 0 where none is given */
    int blame;  /* the failures that it was the cause of */
    bool dropped;
};

FT_LIST(ft_hostfile, struct ft_host_line);

/* Adds the lines that name a host. */
int ft_hostfile_read(struct ft_hostfile *hosts, const char *path, struct ft_error *error);

/* Writes those that are not dropped. */
int ft_hostfile_write(struct ft_hostfile hosts, const char *path, struct ft_error *error);

/* Whether the NAME in a host file and a host's OWN name are of one host. */
bool ft_hostfile_same_host(const char *name, const char *own);
