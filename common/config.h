/* The configuration file: lines of FTSHIM_NAME = value, as people write them for a shell too. A
 * fault in it is noted, and costs no more than its line. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define FT_CONFIG_SIZE 65536

struct ft_config_line {
    const char *name, *value; /* the first in capitals */
    int number;
    bool is_literal; /* in single quotes */
    bool is_used;    /* its value holds */
};

struct ft_config {
    char path[PATH_MAX]; /* empty if there is no file */
    char text[FT_CONFIG_SIZE + 2];
    struct ft_config_line lines[256];
    int count;
    char faults[4096]; /* the first few, a line each */
};

/* Reads the file that FTSHIM_CONFIG names, or else the INSTALLED one. That is NULL if there is
 * none. */
void ft_config_load(struct ft_config *config, const char *installed);

/* Notes a fault in line NUMBER, or with 0 in the whole file. */
void ft_config_fault(struct ft_config *config, int number, const char *text);

/* LINE's value, with each $NAME and ${NAME} replaced. OUT holds PATH_MAX bytes. */
struct ft_error;
int ft_config_expand(char *out, const struct ft_config_line *line, struct ft_error *error);
