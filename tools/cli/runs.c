#include "tools/cli/runs.h"

#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/path.h"
#include "common/place.h"
#include "tools/cli/command.h"
#include "tools/report/folders.h"
#include "tools/report/report.h"

static bool exists(const char *folder, const char *name)
{
    return access(ft_format("%s/%s", folder, name), F_OK) == 0;
}

const char *ft_runs_find(const char *name)
{
    bool is_here = access(name, F_OK) < 0;
    struct ft_texts folders = {0};
    const char *found = NULL;
    struct ft_error error;
    char parent[PATH_MAX];
    char path[PATH_MAX];

    if (strcmp(ft_path_base(name), FT_REPORT) == 0) {
        ft_path_parent(parent, name);
        return ft_text(realpath(parent, path) ? path : parent);
    }
    if (exists(name, FT_REPORT) && !exists(name, FT_RUNS))
        return ft_text(realpath(name, path));
    if (ft_folders_of_user(&folders, is_here ? "." : name, geteuid(), &error) < 0)
        ft_command_misuse("%s; nor is it a run in this directory", error.text);
    FT_EACH (folder, folders)
        if (!is_here || strcmp(ft_format("%s/", ft_path_base(*folder)), name) == 0 ||
            strcmp(ft_path_base(*folder), name) == 0)
            found = *folder;
    FT_CLEAR(folders);
    if (!found && is_here)
        ft_command_misuse(
            "cannot use %s: No such file or directory; nor is it a run in this directory", name);
    if (!found)
        ft_log_always("%s has no runs", name);
    return found;
}
