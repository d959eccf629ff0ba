#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "store/log.h"
#include "tools/command/command.h"

static const struct ft_command *const commands[] = {
    &ft_command_run,    &ft_command_recover, &ft_command_check,    &ft_command_doctor,
    &ft_command_status, &ft_command_report,  &ft_command_snapshot,
};

static const struct ft_command *chosen;

static void list_commands(FILE *stream)
{
    fputs("Usage: ftshim COMMAND [ARGUMENTS]\n\nSaves the HDF5 files of an MPI job that fails.\n\n",
          stream);
    for (size_t i = 0; i < FT_COUNT(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`ftshim COMMAND --help` and ftshim(1) say more.\n", stream);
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

static int dispatch(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    if (strcmp(name, "--version") == 0) {
        puts("ftshim " FT_VERSION);
        return FT_EXIT_WELL;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        list_commands(stdout);
        return FT_EXIT_WELL;
    }
    for (size_t i = 0; i < FT_COUNT(commands); i++)
        if (strcmp(name, commands[i]->name) == 0) {
            chosen = commands[i];
            return chosen->run(argc - 1, argv + 1);
        }
    if (*name)
        ft_log_always("%s is not a command", name);
    list_commands(stderr);
    return FT_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status;

    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of characters */
    status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    ft_log_always("cannot write the output: %s", strerror(errno));
    return FT_EXIT_TROUBLE;
}
