/* Reading a subcommand's options, and complaining of a wrong call. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "tools/cli/command.h"

static const struct ft_command *chosen;

int ft_command_start(const struct ft_command *command, int argc, char **argv)
{
    chosen = command;
    return command->run(argc, argv);
}

void ft_command_misuse(const char *format, ...)
{
    char text[3000];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ft_log_always("%s", text);
    ft_log_always("usage: ftshim %s %s", chosen->name, chosen->arguments);
    exit(FT_EXIT_USAGE);
}

int ft_command_option(int argc, char **argv, const struct option *options, bool in_order)
{
    int option = getopt_long(argc, argv, in_order ? "+:h" : ":h", options, NULL);

    if (option == ':')
        ft_command_misuse("%s needs a value", argv[optind - 1]);
    if (option == '?' && optopt > 0 && optopt < 128 && strncmp(argv[optind - 1], "--", 2) != 0)
        ft_command_misuse("-%c is not an option", optopt);
    if (option == '?')
        ft_command_misuse("%s is not an option", argv[optind - 1]);
    if (option != 'h')
        return option;
    printf("Usage: ftshim %s %s\n\nIt %s.\n", chosen->name, chosen->arguments, chosen->summary);
    if (chosen->describe_options) {
        putchar('\n');
        chosen->describe_options();
    }
    exit(FT_EXIT_WELL);
}
