/* `ftshim report`: explains how a run ended, or where a live one is. */
#include <string.h>

#include "common/deadlines.h"
#include "common/log.h"
#include "common/path.h"
#include "tools/cli/command.h"
#include "tools/cli/runs.h"
#include "tools/cli/terminal.h"
#include "tools/report/describe.h"
#include "tools/report/manifest.h"
#include "tools/report/names.h"
#include "tools/report/report.h"
#include "tools/report/waits.h"
#include "tools/runs/advice.h"
#include "tools/runs/stacks.h"

static bool has_written(const struct ft_run *run)
{
    return run->companions.count || run->left_behind.count || run->being_written.count ||
           run->restart_point || run->fast_path.count;
}

static void print_restart_point(const struct ft_run *run)
{
    const struct ft_restart_point *point = run->restart_point;

    if (run->being_written.count)
        puts("\nBeing written at the failure:");
    FT_EACH (file, run->being_written)
        ft_say("  %s, by rank %ld on %s", file->path, file->rank, file->host);
    if (!point)
        return;
    if (point->files.count)
        printf("\nThe restart point, as of %s, without the last %s of work:\n",
               ft_json_time(point->as_of),
               ft_describe_duration(point->worked_until - point->as_of));
    else
        puts("\nThere is no restart point:");
    FT_EACH (file, point->files)
        ft_say("  %s (%s)", file->path, ft_describe_size(file->bytes));
    FT_EACH (path, point->set_aside)
        ft_say("  without %s, which is newer and unfinished", *path);
    FT_EACH (doubt, point->doubts)
        ft_say("  in doubt: %s", *doubt);
}

static void print_files(const struct ft_run *run)
{
    if (run->files.count)
        puts("\nFiles:");
    else if (run->outcome == FT_RUN_FAILED && !has_written(run))
        puts("\nNo file needed saving.");
    FT_EACH (entry, run->files) {
        ft_say("  %s", ft_describe_file(entry));
        if (entry->as_of)
            ft_say("    last committed by %s, %s before %s",
                   entry->commit == FT_BY_FTSHIM ? "ftshim" : "the program",
                   ft_describe_duration((run->ended ? run->ended : ft_wall_time()) - entry->as_of),
                   run->ended ? "the end" : "now");
        if (entry->verified == true)
            puts("    verified: its structure has been walked through");
        FT_EACH (note, entry->notes)
            ft_say("    note: %s", *note);
    }
}

static void print_others(const struct ft_run *run)
{
    if (run->companions.count)
        puts("\nCompanions, copied as they were:");
    FT_EACH (entry, run->companions)
        ft_say("  %s as %s (%s)", entry->source, entry->destination,
               ft_describe_size(entry->bytes));
    if (run->left_behind.count)
        puts("\nLeft behind on the fast path:");
    FT_EACH (file, run->left_behind)
        ft_say("  %s on %s (%s): %s", file->path, file->host, ft_describe_size(file->bytes),
               file->reason);
}

static void print_remarks(const struct ft_run *run)
{
    FT_EACH (warning, run->warnings)
        ft_say("Warning: %s", *warning);
    FT_EACH (problem, run->problems)
        ft_say("Warning: %s", *problem);
    if (run->exec && *run->exec->error)
        ft_say("Warning: the FTSHIM_EXEC command %s", run->exec->error);
    if (*run->previous_report)
        ft_say("This was attempt %ld; the one before is in %s", run->attempt, run->previous_report);
}

static int print_run(struct ft_run *run, const char *folder, struct ft_manifests hosts)
{
    enum ft_outcome outcome = ft_manifests_outcome(hosts, run);
    bool well = outcome == FT_RUN_RUNNING || outcome == FT_RUN_COMPLETED;

    if (outcome == FT_RUN_FAILED)
        ft_say("Run %s failed: %s.", run->run,
               ft_describe_cause(run->cause ? run->cause : ft_cause_presumed()));
    else if (!well)
        ft_say("Run %s is lost: its processes are gone, and none recorded why.", run->run);
    else
        ft_say("Run %s %s.", run->run, outcome == FT_RUN_RUNNING ? "is running" : "completed");
    if (run->cause && *ft_describe_sequel(run->cause))
        ft_say("Then %s.", ft_describe_sequel(run->cause));
    ft_say("%s on %ld ranks, started %s%s%s", run->command.count ? run->command.items[0] : "?",
           run->ranks, ft_json_time(run->started), run->ended ? ", ended " : "",
           ft_json_time(run->ended));
    print_remarks(run);
    if (outcome == FT_RUN_RUNNING && run->outcome == FT_RUN_RUNNING)
        ft_stacks_print_live(run, folder);
    else
        ft_stacks_print(run);
    print_files(run);
    print_others(run);
    print_restart_point(run);
    if (!well)
        ft_advice_print(run, folder, hosts);
    return well ? FT_EXIT_WELL : FT_EXIT_TROUBLE;
}

static int print_graph(struct ft_run *run)
{
    if (!run->cause || !run->cause->waits.count) {
        ft_log_always("run %s has no graph: it did not end with ranks that waited for others",
                      run->run);
        return FT_EXIT_TROUBLE;
    }
    ft_names_find(run, NULL, FT_WAIT_ALL_NAMES);
    ft_waits_print_graph(run);
    return FT_EXIT_WELL;
}

static int print_report(const char *folder, bool as_graph)
{
    struct ft_manifests hosts = ft_manifests_load(folder);
    int status = FT_EXIT_TROUBLE;
    struct ft_error error;
    struct ft_run run;

    if (ft_report_load(&run, folder, &error) < 0)
        ft_log_always("%s", error.text);
    else
        status = as_graph ? print_graph(&run) : print_run(&run, folder, hosts);
    ft_run_free(&run);
    ft_manifests_free(&hosts);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"dot", no_argument, NULL, 'd'}, FT_HELP_OPTION, {0}};
    bool as_graph = false;
    const char *folder;

    while (ft_command_option(argc, argv, options, false) == 'd')
        as_graph = true;
    if (argc - optind > 1)
        ft_command_misuse("name one directory or run");
    folder = ft_runs_find(optind < argc ? argv[optind] : ".");
    return folder ? print_report(folder, as_graph) : FT_EXIT_TROUBLE;
}

const struct ft_command ft_command_report = {"report", "[--dot] [DIR or RUN]",
                                             "explains how the newest run, or the one named, ended",
                                             run, NULL};
