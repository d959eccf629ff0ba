/* The ftshim command: it finds the subcommand and runs it. */
#include <errno.h>
#include <locale.h>
#include <string.h>

#include "common/base.h"
#include "common/log.h"
#include "tools/cli/command.h"

static const struct ft_command *const commands[] = {
    &ft_command_run,      &ft_command_recover, &ft_command_check,
    &ft_command_doctor,   &ft_command_status,  &ft_command_report,
    &ft_command_snapshot, &ft_command_restore, &ft_command_prune,
};

static void list_commands(FILE *stream)
{
    fputs("Usage: ftshim COMMAND [ARGUMENTS]\n\nSaves the HDF5 files of an MPI job that fails.\n\n",
          stream);
    for (size_t i = 0; i < FT_COUNT(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`ftshim COMMAND --help` and ftshim(1) say more.\n", stream);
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
        if (strcmp(name, commands[i]->name) == 0)
            return ft_command_start(commands[i], argc - 1, argv + 1);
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
