#include "tools/launcher/lingering.h"

#include <glob.h>
#include <poll.h>

#include "common/io.h"
#include "tools/report/manifest.h"
#include "tools/report/report.h"
#include "tools/support/process.h"

enum { DEEPEST = 4 };

static bool is_named(pid_t pid, const char *names)
{
    char name[32];

    if (!ft_io_read_text(ft_format("/proc/%d/comm", pid), name, sizeof name))
        return false;
    name[strcspn(name, "\n")] = '\0';
    return strstr(names, ft_format(" %s ", name));
}

/* A script around each rank may go on after the program, to copy its files for one. */
static bool has_working_child(pid_t pid, const char *helpers, int depth)
{
    bool has = depth > DEEPEST;
    glob_t lists = {0};

    glob(ft_format("/proc/%d/task/*/children", pid), 0, NULL, &lists);
    for (size_t i = 0; !has && i < lists.gl_pathc; i++) {
        char list[4096] = "";
        char *rest = list;

        ft_io_read_text(lists.gl_pathv[i], list, sizeof list);
        for (pid_t child; !has && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
            has = ft_process_examine(child).alive &&
                  (!is_named(child, helpers) || has_working_child(child, helpers, depth + 1));
    }
    globfree(&lists);
    return has;
}

/* It may still have the ranks' last lines for a slow reader. */
static bool is_output_held_up(void)
{
    struct pollfd outputs[] = {{STDOUT_FILENO, POLLOUT, 0}, {STDERR_FILENO, POLLOUT, 0}};

    return poll(outputs, FT_COUNT(outputs), 0) < (int)FT_COUNT(outputs);
}

/* What goes on elsewhere cannot be seen, so there only a failed job is given up. */
bool ft_lingering_is_idle(pid_t launcher, struct ft_texts folders)
{
    bool is_over = folders.count;
    bool has_failed = false;

    FT_EACH (folder, folders) {
        struct ft_manifests hosts = ft_manifests_load(*folder);
        struct ft_error ignored;
        struct ft_run run;

        is_over &= !ft_manifests_any_alive(hosts) && ft_report_load(&run, *folder, &ignored) == 0;
        if (is_over) {
            has_failed |= run.outcome != FT_RUN_COMPLETED;
            ft_run_free(&run);
        }
        ft_manifests_free(&hosts);
    }
    return is_over && !is_named(launcher, " srun ") && !is_output_held_up() &&
           !has_working_child(
               launcher,
               has_failed ? " hydra_pmi_proxy orted prted ssh srun " : " hydra_pmi_proxy ", 0);
}
