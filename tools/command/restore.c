/* `ftshim restore`: puts rescued files back where the program had them. */
#include "tools/rescue/restore.h"

#include <stdio.h>

#include "common/deadlines.h"
#include "common/log.h"
#include "common/path.h"
#include "tools/cli/command.h"
#include "tools/cli/runs.h"
#include "tools/cli/terminal.h"
#include "tools/report/manifest.h"
#include "tools/report/report.h"

static int lines;

static void tell(bool well, const char *line)
{
    lines++;
    if (well)
        ft_say("%s", line);
    else
        ft_log_always("%s", line);
}

/* A host keeps its manifest while `recover` has not seen all of its files. */
static bool is_recovered(const char *folder)
{
    struct ft_error ignored;
    struct ft_run run;
    bool has_results = ft_report_load(&run, folder, &ignored) == 0 &&
                       run.outcome == FT_RUN_FAILED && (run.files.count || run.restart_point);

    ft_run_free(&run);
    return has_results;
}

/* A run that is dying gets a moment, as a script's next line does not wait for the guardians. */
static bool is_over(const char *folder)
{
    for (int64_t end = ft_now() + FT_WAIT_DEATH;; ft_sleep(10 * FT_MILLISECOND)) {
        struct ft_manifests hosts = ft_manifests_load(folder);
        bool alive = ft_manifests_any_alive(hosts);
        bool unrescued = false;

        FT_EACH (host, hosts)
            unrescued |= host->local && !host->ended && !is_recovered(folder);
        ft_manifests_free(&hosts);
        if (!alive && !unrescued)
            return true;
        if (!alive || ft_now() > end) {
            ft_log_always("run %s %s", ft_path_base(folder),
                          alive ? "is still alive"
                                : "has not been rescued; run `ftshim recover` first");
            return false;
        }
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"to", required_argument, NULL, 't'},
                                            {"for-restart", no_argument, NULL, 'r'},
                                            FT_HELP_OPTION,
                                            {0}};
    struct ft_restore restore = {.rank = FT_NONE, .tell = tell};
    struct ft_error error;
    const char *folder;
    char to[PATH_MAX];
    struct ft_restored result;

    for (int option; (option = ft_command_option(argc, argv, options, false)) >= 0;)
        if (option == 'r')
            restore.for_restart = true;
        else if (!*optarg || ft_path_resolve(to, optarg, &error) < 0)
            ft_command_misuse("%s", *optarg ? error.text : "--to needs a folder");
        else
            restore.to = to;
    if (argc - optind > 1)
        ft_command_misuse("name one directory or run");
    folder = ft_runs_find(optind < argc ? argv[optind] : ".");
    if (!folder || !is_over(folder))
        return FT_EXIT_TROUBLE;
    result = ft_restore(&restore, folder);
    if (restore.for_restart && !result.restart_files) {
        ft_log_always("run %s has nothing to restart from%s", ft_path_base(folder),
                      result.is_well ? ": it had completed no file" : "");
        return FT_EXIT_TROUBLE;
    }
    if (!lines)
        ft_say("run %s has no file to restore", ft_path_base(folder));
    return result.is_well ? FT_EXIT_WELL : FT_EXIT_TROUBLE;
}

static void describe_options(void)
{
    puts("  --to FOLDER    put them there instead, in the same tree\n"
         "  --for-restart  put the restart point in place, and set newer files aside");
}

const struct ft_command ft_command_restore = {
    "restore", "[--to FOLDER] [--for-restart] [DIR or RUN]",
    "copies a run's rescued files back to where the program had them", run, describe_options};
