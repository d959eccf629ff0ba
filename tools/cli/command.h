/* The subcommands of `ftshim`. Each is one file with one of these, listed in main.c. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>

enum { FT_EXIT_WELL = 0, FT_EXIT_TROUBLE = 1, FT_EXIT_USAGE = 2 };

static inline int ft_command_worse(int status, int other)
{
    return status == FT_EXIT_USAGE || other == FT_EXIT_WELL ? status : other;
}

struct ft_command {
    const char *name;
    const char *arguments;
    const char *summary;
    int (*run)(int argc, char **argv);
    void (*describe_options)(void); /* or NULL */
};

extern const struct ft_command ft_command_run, ft_command_recover, ft_command_check,
    ft_command_doctor, ft_command_status, ft_command_report, ft_command_snapshot,
    ft_command_restore, ft_command_prune;

#define FT_HELP_OPTION                                                                             \
    {                                                                                              \
        "help", no_argument, NULL, 'h'                                                             \
    }

int ft_command_start(const struct ft_command *command, int argc, char **argv);

/* Like getopt_long, but it handles --help and mistakes itself, and then exits. With IN_ORDER it
 * stops at the first argument that is not an option. */
int ft_command_option(int argc, char **argv, const struct option *options, bool in_order);

/* Says what is wrong with the call, and exits. */
void ft_command_misuse(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
