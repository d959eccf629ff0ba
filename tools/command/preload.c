#include "tools/command/preload.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/path.h"
#include "tools/command/program.h"
#include "tools/run/process.h"

#define PRELOAD "LD_PRELOAD"
#define LIST "mca_base_env_list" /* Open MPI's, beside which release 4 refuses -x */

static char library[PATH_MAX];
static const char *entry; /* how LD_PRELOAD names it */

static char *format(const char *form, ...) __attribute__((format(printf, 1, 2)));

static char *format(const char *form, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, form);
    if (vasprintf(&text, form, arguments) < 0)
        _exit(126);
    va_end(arguments);
    return text;
}

static void prepend(const char *variable, const char *value)
{
    const char *old = getenv(variable);
    char *joined = format("%s%s%s", value, old && *old ? ":" : "", old ? old : "");

    if (!old || !strstr(old, strcmp(variable, PRELOAD) == 0 ? "libftshim.so" : value))
        setenv(variable, joined, true);
    free(joined);
}

/* The loader splits LD_PRELOAD at spaces, but not LD_LIBRARY_PATH. */
int ft_preload_set(struct ft_error *error)
{
    char folder[PATH_MAX];

    if (ft_process_installed(library, "lib/libftshim.so", error) < 0)
        return -1;
    if (strchr(library, ':'))
        return ft_error_set(error, 0, "%s cannot be preloaded, for its path has a colon", library);
    entry = strchr(library, ' ') ? ft_path_base(library) : library;
    ft_path_parent(folder, library);
    if (entry != library)
        prepend("LD_LIBRARY_PATH", folder);
    prepend(PRELOAD, entry);
    return 0;
}

static bool is_one_of(const char *word, const char *list)
{
    char item[PATH_MAX];

    while (ft_list_next(&list, " ", item))
        if (strcmp(word, item) == 0)
            return true;
    return false;
}

/* TEXT, with the library put first in the value that begins at VALUE. */
static char *with_library(const char *text, const char *value)
{
    return strstr(value, "libftshim.so")
               ? (char *)text
               : format("%.*s%s:%s", (int)(value - text), text, entry, value);
}

/* LIST has NAME or NAME=VALUE items. Returns it with ftshim's variables, and the library in its own
 * LD_PRELOAD if it sets one. */
static char *with_variables(const char *list, char separator)
{
    char *padded = format("%c%s", separator, list);
    char *own = strstr(padded, format("%c" PRELOAD "=", separator));
    char *result = own ? with_library(padded, strchr(own, '=') + 1) : padded;

    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "FTSHIM_", 7) == 0 ||
            (!own && strncmp(*variable, PRELOAD "=", 11) == 0))
            result = format("%s%c%.*s", result, separator, (int)strcspn(*variable, "="), *variable);
    return result + (*list ? 1 : 2);
}

static bool is_open_mpi(const char *name, char *path)
{
    struct ft_error ignored;
    char found[PATH_MAX];
    json_t *mark;

    if (ft_program_find(found, name, &ignored) < 0 || !realpath(found, path))
        return false;
    if (strcmp(ft_path_base(path), "mpirun") != 0)
        return is_one_of(ft_path_base(path), "orterun prterun");
    mark = ft_program_text_after(path, "OMPI_");
    json_decref(mark);
    return mark != NULL;
}

/* The list as the environment or Open MPI's parameter files set it, or NULL. */
static const char *configured_list(const char *launcher)
{
    const char *named = getenv("OMPI_MCA_mca_base_param_files");
    char prefix[PATH_MAX];
    char path[PATH_MAX];
    const char *files;
    char *line = NULL;
    size_t size;

    if (getenv("OMPI_MCA_" LIST))
        return getenv("OMPI_MCA_" LIST);
    ft_path_parent(prefix, launcher);
    files = named ? named
                  : format("%s/.openmpi/mca-params.conf,%s/../etc/openmpi-mca-params.conf,%s",
                           getenv("HOME") ? getenv("HOME") : "", prefix,
                           strcmp(prefix, "/usr/bin") == 0 ? "/etc/openmpi/openmpi-mca-params.conf"
                                                           : "");
    while (ft_list_next(&files, ",", path)) {
        FILE *stream = fopen(path, "re");
        char *value = NULL;

        while (stream && getline(&line, &size, stream) > 0)
            sscanf(line, " " LIST " = %m[^\r\n]", &value);
        if (stream)
            fclose(stream);
        if (value)
            return value;
    }
    return NULL;
}

/* Adds to whatever WORDS say of the ranks' environment. Returns whether they have Open MPI's list.
 */
static bool amend_options(char **words)
{
    bool has_list = false;

    for (size_t i = 1; words[i]; i++) {
        const char *before = words[i - 1];
        bool after_name = i > 1 && strcmp(before, PRELOAD) == 0 &&
                          is_one_of(words[i - 2], "-env -genv --env --genv");
        bool exports = strncmp(words[i], "--export=", 9) == 0;

        if (after_name) {
            words[i] = with_library(words[i], words[i]);
        } else if (strncmp(words[i], PRELOAD "=", 11) == 0 &&
                   !is_one_of(before, LIST " --export")) {
            words[i] = with_library(words[i], words[i] + 11);
        } else if (strcmp(before, LIST) == 0) {
            words[i] = with_variables(words[i], ';');
            has_list = true;
        } else if (is_one_of(before, "-envlist -genvlist --envlist --genvlist")) {
            words[i] = with_variables(words[i], ',');
        } else if ((exports || strcmp(before, "--export") == 0) &&
                   strcmp(ft_path_base(words[0]), "srun") == 0) {
            const char *list = words[i] + (exports ? 9 : 0);

            words[i] = format("%s%s", exports ? "--export=" : "",
                              with_variables(strcasecmp(list, "NONE") == 0 ? "" : list, ','));
        }
    }
    return has_list;
}

/* Hydra and Slurm give remote ranks the whole environment unless told otherwise. Open MPI gives
 * only what it is told to, for each program of the command. */
char **ft_preload_command(char *const *given)
{
    char launcher[PATH_MAX];
    bool needs_options = is_open_mpi(given[0], launcher);
    const char *list = needs_options ? configured_list(launcher) : NULL;
    char name[PATH_MAX];
    size_t count = 0;
    char **command;
    char **words;

    while (given[count])
        count++;
    words = calloc(count + 1, sizeof *words);
    command = calloc((count + 1) * (2 * strlen(with_variables("", ';')) + 3), sizeof *command);
    if (!words || !command)
        _exit(126);
    memcpy(words, given, count * sizeof *words);
    needs_options &= !amend_options(words) && !list;
    if (list)
        setenv("OMPI_MCA_" LIST, with_variables(list, ';'), true);
    else if (needs_options) /* only this reaches the programs of an --app file */
        setenv("OMPI_MCA_" LIST "_internal", with_variables("", ';'), false);
    for (size_t from = 0, to = 0; from < count; from++) {
        bool begins_program = from == 0 || strcmp(words[from], ":") == 0;

        command[to++] = words[from];
        if (is_one_of(words[from], "-envnone -genvnone --envnone --genvnone")) {
            command[to - 1] = format("%.*slist", (int)strlen(words[from]) - 4, words[from]);
            command[to++] = with_variables("", ',');
        }
        for (const char *names = with_variables("", ';');
             needs_options && begins_program && ft_list_next(&names, ";", name);) {
            command[to++] = "-x";
            command[to++] = strdup(name);
        }
    }
    return command;
}
