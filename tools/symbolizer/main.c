/* ftshim-symbolizer [SPARE]: answers the question of tools/report/names.h on its standard input. */
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "tools/report/run.h"
#include "tools/symbolizer/debug.h"

static struct ft_run question;

static const char *build_id_of(Dwfl_Module *module)
{
    const unsigned char *bytes = NULL;
    const char *text = "";
    GElf_Addr address;

    for (int i = 0; i < dwfl_module_build_id(module, &bytes, &address) && i < 32; i++)
        text = ft_format("%s%02x", text, bytes[i]);
    return text;
}

/* Without a build id, only a file that has not been touched since the start is the one that ran. */
static bool is_what_ran(Dwfl_Module *module, const char *path, const struct stat *status,
                        bool is_spare)
{
    bool has_id = false;

    FT_EACH (known, question.modules)
        if (ft_same(known->path, path)) {
            if (strcmp(known->build_id, build_id_of(module)) != 0)
                return false;
            has_id = true;
        }
    return has_id || (!is_spare && ft_nanoseconds(status->st_ctim) < question.started + FT_SECOND);
}

static Dwfl_Module *open_as(const char *file, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo};
    Dwfl_Module *module;
    struct stat status;
    Dwfl *session;

    if (!file || stat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        !(session = dwfl_begin(&callbacks)))
        return NULL;
    module = dwfl_report_elf(session, path, file, -1, 0, true);
    dwfl_report_end(session, NULL, NULL);
    if (module && is_what_ran(module, path, &status, file != path))
        return module;
    dwfl_end(session);
    return NULL;
}

static Dwfl_Module *module_at(const char *path, const char *spare)
{
    static struct ft_map tried;
    static struct ft_map opened;

    if (!ft_map_get(&tried, (uintptr_t)path)) {
        Dwfl_Module *module = open_as(path, path);

        ft_map_set(&opened, (uintptr_t)path, (uintptr_t)(module ? module : open_as(spare, path)));
        ft_map_set(&tried, (uintptr_t)path, true);
    }
    return (Dwfl_Module *)ft_map_get(&opened, (uintptr_t)path);
}

static void answer(const char *frame, const char *spare)
{
    const char *plus = strrchr(frame, '+');
    Dwfl_Module *module =
        plus ? module_at(ft_format("%.*s", (int)(plus - frame), frame), spare) : NULL;
    struct ft_sources names =
        module ? ft_debug_names(module, strtoull(plus + 1, NULL, 16)) : (struct ft_sources){0};

    FT_EACH (name, names) {
        char *line;

        name->frame = frame;
        line = ft_json_print(&ft_source_schema, name, true);
        fputs(line, stdout);
        free(line);
    }
    fflush(stdout);
    FT_CLEAR(names);
}

int main(int argc, char **argv)
{
    struct ft_error error;

    unsetenv("DEBUGINFOD_URLS"); /* a server could use up the deadline */
    if (ft_json_load(&ft_run_schema, &question, "/proc/self/fd/0", &error) < 0)
        return 2;
    prctl(PR_SET_DUMPABLE, false);
    FT_EACH (wanted, question.names)
        answer(wanted->frame, argc > 1 ? argv[1] : NULL);
    return 0;
}
