#include "tools/launcher/preload.h"

#include <string.h>
#include <unistd.h>

#include "common/path.h"
#include "tools/cli/program.h"
#include "tools/support/process.h"

#define PRELOAD "LD_PRELOAD"
#define LIST "mca_base_env_list" /* Open MPI's, beside which release 4 refuses -x */

static char library[PATH_MAX];
static const char *entry; /* how LD_PRELOAD names it */

static void prepend(const char *variable, const char *value)
{
    const char *old = getenv(variable);

    if (!old || !strstr(old, strcmp(variable, PRELOAD) == 0 ? "libftshim.so" : value))
        setenv(variable, old && *old ? ft_format("%s:%s", value, old) : value, true);
}

/* The loader splits LD_PRELOAD at spaces, but not LD_LIBRARY_PATH. */
int ft_preload_set(struct ft_error *error)
{
    char folder[PATH_MAX];

    if (ft_process_installed(library, FT_LIBRARY, error) < 0)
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
static const char *with_library(const char *text, const char *value)
{
    return strstr(value, "libftshim.so")
               ? text
               : ft_format("%.*s%s:%s", (int)(value - text), text, entry, value);
}

/* LIST has NAME or NAME=VALUE items. Returns it with ftshim's variables, and the library in its own
 * LD_PRELOAD if it sets one. */
static const char *with_variables(const char *list, char separator)
{
    const char *padded = ft_format("%c%s", separator, list);
    const char *own = strstr(padded, ft_format("%c" PRELOAD "=", separator));
    const char *result = own ? with_library(padded, strchr(own, '=') + 1) : padded;

    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "FTSHIM_", 7) == 0 ||
            (!own && strncmp(*variable, PRELOAD "=", 11) == 0))
            result =
                ft_format("%s%c%.*s", result, separator, (int)strcspn(*variable, "="), *variable);
    return result + (*list ? 1 : 2);
}

bool ft_preload_is_launcher(const char *word)
{
    const char *name = ft_path_base(word);

    return is_one_of(ft_format("%.*s", (int)strcspn(name, ".-"), name),
                     "mpiexec mpirun mpirun_rsh orterun prterun srun");
}

/* It may stand behind `env`, `time` and their like. A word that `env` sets is set here too, so that
 * it counts for finding the launcher, and is passed on. */
static size_t find_launcher(struct ft_texts words)
{
    size_t at = 0;
    bool after_env = false;

    while (at < words.count && !ft_preload_is_launcher(words.items[at]))
        at++;
    for (size_t i = 0; at < words.count && i < at; i++) {
        if (after_env &&
            (strncmp(words.items[i], "FTSHIM_", 7) == 0 ||
             strncmp(words.items[i], "PATH=", 5) == 0) &&
            strchr(words.items[i], '='))
            putenv((char *)words.items[i]);
        after_env |= strcmp(ft_path_base(words.items[i]), "env") == 0;
    }
    return at < words.count ? at : 0;
}

bool ft_preload_launches(struct ft_texts words)
{
    return words.count && ft_preload_is_launcher(words.items[0]);
}

static bool is_open_mpi(const char *name, char *path)
{
    struct ft_error ignored;
    char found[PATH_MAX];

    if (ft_program_find(found, name, &ignored) < 0 || !realpath(found, path))
        return false;
    if (strcmp(ft_path_base(path), "mpirun") != 0)
        return is_one_of(ft_path_base(path), "orterun prterun");
    return ft_program_text_after(path, "OMPI_");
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
    files = named
                ? named
                : ft_format("%s/.openmpi/mca-params.conf,%s/../etc/openmpi-mca-params.conf,%s",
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
static bool amend_options(const char **words, size_t count, size_t launcher)
{
    bool has_list = false;

    for (size_t i = 1; i < count; i++) {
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
                   strcmp(ft_path_base(words[launcher]), "srun") == 0) {
            const char *list = words[i] + (exports ? 9 : 0);

            words[i] = ft_format("%s%s", exports ? "--export=" : "",
                                 with_variables(strcasecmp(list, "NONE") == 0 ? "" : list, ','));
        }
    }
    return has_list;
}

/* Hydra and Slurm give remote ranks the whole environment unless told otherwise. Open MPI gives
 * only what it is told to, for each program of the command. */
char **ft_preload_command(struct ft_texts words)
{
    char launcher[PATH_MAX];
    size_t first = find_launcher(words);
    bool needs_options = is_open_mpi(words.items[first], launcher);
    const char *list = needs_options ? configured_list(launcher) : NULL;
    struct ft_texts command = {0};
    char name[PATH_MAX];

    needs_options &= !amend_options(words.items, words.count, first) && !list;
    if (list)
        setenv("OMPI_MCA_" LIST, with_variables(list, ';'), true);
    else if (needs_options) /* only this reaches the programs of an --app file */
        setenv("OMPI_MCA_" LIST "_internal", with_variables("", ';'), false);
    FT_EACH (word, words) {
        bool begins_program = word == words.items + first || strcmp(*word, ":") == 0;
        bool passes_none = is_one_of(*word, "-envnone -genvnone --envnone --genvnone");

        FT_APPEND(command,
                  passes_none ? ft_format("%.*slist", (int)strlen(*word) - 4, *word) : *word);
        if (passes_none)
            FT_APPEND(command, with_variables("", ','));
        if (word == words.items + first && strcmp(ft_path_base(*word), "mpirun_rsh") == 0)
            FT_APPEND(command, "-export"); /* MVAPICH's own passes nothing otherwise */
        for (const char *names = with_variables("", ';');
             needs_options && begins_program && ft_list_next(&names, ";", name);) {
            FT_APPEND(command, "-x");
            FT_APPEND(command, ft_text(name));
        }
    }
    FT_APPEND(command, NULL);
    return (char **)command.items;
}
