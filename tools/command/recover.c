/* `ftshim recover`: finishes the rescue of runs that were killed whole. */
#include <stdio.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/host.h"
#include "common/log.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"
#include "tools/report/folders.h"
#include "tools/report/manifest.h"
#include "tools/report/register.h"
#include "tools/report/report.h"
#include "tools/runs/recovery.h"

/* Ranks get a moment to finish dying, all runs together. A guardian that has outlived its ranks
 * gets PATIENCE. */
static void let_die(const char *folder, int64_t patience)
{
    static struct ft_stopwatch waited;
    int64_t end = ft_now() + patience;

    waited.last = 0; /* the time since the last wait does not count */
    for (enum ft_presence presence; (presence = ft_recover_presence(folder)) &&
                                    (ft_stopwatch_read(&waited) < FT_WAIT_DEATH ||
                                     (presence == FT_RUN_IS_RESCUING && ft_now() < end));)
        ft_sleep(10 * FT_MILLISECOND + waited.elapsed / 50);
}

static int recover_directory(const char *directory)
{
    struct ft_texts folders = {0};
    int status = FT_EXIT_WELL;
    struct ft_error error;

    if (ft_folders_of_user(&folders, directory, geteuid(), &error) < 0) {
        ft_log_always("%s", error.text);
        return FT_EXIT_USAGE;
    }
    if (!folders.count)
        ft_say("%s has no runs", directory);
    FT_EACH (folder, folders) {
        let_die(*folder, 0);
        if (!ft_recover_run(*folder, true))
            status = FT_EXIT_TROUBLE;
    }
    FT_CLEAR(folders);
    return status;
}

/* A work directory that is not there may only be unmounted. */
static bool recover_registered(const char *folder)
{
    char host[FT_HOST_SIZE];

    ft_host_name(host);
    if (access(ft_manifest_path(folder, host), F_OK) == 0)
        return ft_recover_host(folder, true);
    if (access(ft_folders_work_dir(folder), F_OK) == 0) {
        ft_register_remove(folder);
        return true;
    }
    if (getenv("SLURM_JOB_ID")) /* or each later job's output would tell of it */
        return true;
    ft_log_always("cannot reach %s, so its files stay on the fast path", folder);
    return false;
}

/* The epilog of one job leaves the user's others alone. Its mounts may not even be theirs. */
static bool is_of_this_job(const char *folder)
{
    const char *job = getenv("SLURM_JOB_ID");
    struct ft_error ignored;
    struct ft_run run;
    bool is_other =
        job && ft_report_load_alone(&run, folder, &ignored) == 0 && strcmp(run.batch_job, job) != 0;

    if (job)
        ft_run_free(&run);
    return !is_other;
}

static int recover_local(void)
{
    struct ft_texts folders = ft_register_list();
    int status = FT_EXIT_WELL;

    FT_EACH (folder, folders) {
        if (!is_of_this_job(*folder))
            continue;
        let_die(*folder, FT_WAIT_OFFLINE);
        if (!recover_registered(*folder))
            status = FT_EXIT_TROUBLE;
        fflush(stdout);
    }
    FT_CLEAR(folders);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"local", no_argument, NULL, 'l'}, FT_HELP_OPTION, {0}};
    int status = FT_EXIT_WELL;
    bool is_local = false;

    while (ft_command_option(argc, argv, options, false) >= 0)
        is_local = true;
    if (is_local && optind < argc)
        ft_command_misuse("--local takes no directory");
    if (optind == argc)
        return is_local ? recover_local() : recover_directory(".");
    for (int i = optind; i < argc; i++)
        status = ft_command_worse(status, recover_directory(argv[i]));
    return status;
}

static void describe_options(void)
{
    puts("  --local  instead, whatever this user's dead runs have left on this host");
}

const struct ft_command ft_command_recover = {"recover", "[--local or DIR...]",
                                              "finishes the rescue of every dead run", run,
                                              describe_options};
