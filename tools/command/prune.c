/* `ftshim prune`: removes the folders of old runs. */
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/log.h"
#include "common/path.h"
#include "common/place.h"
#include "common/settings.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"
#include "tools/report/describe.h"
#include "tools/report/folders.h"
#include "tools/report/manifest.h"
#include "tools/report/report.h"

static bool is_dry_run;
static uint64_t bytes;

/* The report goes last, so that a removal which is cut short can be repeated. */
static int remove_item(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)type;
    bytes += status->st_blocks * 512;
    return is_dry_run || place->level == 0 ||
                   (place->level == 1 && strcmp(path + place->base, FT_REPORT) == 0)
               ? 0
               : remove(path);
}

static bool remove_folder(const char *folder)
{
    return nftw(folder, remove_item, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0 &&
           (is_dry_run || (unlink(ft_format("%s/" FT_REPORT, folder)) == 0 && rmdir(folder) == 0));
}

/* It has been, once it is restored or a later job has written the file. */
static bool is_superseded(const struct ft_restart_file *member, const char *folder,
                          const struct ft_run *run)
{
    const char *places[] = {member->path,
                            ft_format("%s/%s", ft_folders_work_dir(folder), member->relative)};
    struct stat status;

    for (size_t i = 0; i < FT_COUNT(places); i++)
        if (lstat(places[i], &status) == 0 && ft_nanoseconds(status.st_ctim) > run->ended)
            return true;
    return false;
}

/* A host's manifest is there for as long as `recover` has anything to do for it. */
static const char *reason_to_keep(const char *folder, const struct ft_run *run)
{
    const struct ft_entries lists[] = {run->files, run->companions};
    struct ft_manifests hosts = ft_manifests_load(folder);
    bool may_improve = run->outcome == FT_RUN_RUNNING;
    const char *reason = NULL;

    FT_EACH (host, hosts)
        may_improve |= !ft_manifest_has_expired(host);
    if (may_improve)
        reason = "`ftshim recover` could still improve it";
    if (ft_manifests_any_alive(hosts))
        reason = "it is still alive";

    ft_manifests_free(&hosts);
    for (size_t i = 0; i < FT_COUNT(lists); i++)
        FT_EACH (entry, lists[i])
            if (ft_path_below(entry->destination, folder))
                reason = "a rescued file is in its folder";
    if (run->restart_point)
        FT_EACH (member, run->restart_point->files)
            if (ft_path_below(member->copy, folder) && !is_superseded(member, folder, run))
                reason = "its folder has the only copy of its restart point";
    return reason;
}

/* Returns whether all is well. */
static bool prune_run(const char *folder, int64_t before, int *count)
{
    struct ft_error error;
    struct stat status;
    const char *reason;
    struct ft_run run;

    if (lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return true;
    if (ft_report_check_owner(folder, &error) < 0 || ft_report_load(&run, folder, &error) < 0) {
        ft_log_always("kept %s: %s", folder, error.text);
        return false;
    }
    reason = (run.ended ? run.ended : run.started) > before ? "" : reason_to_keep(folder, &run);
    ft_run_free(&run);
    if (reason && *reason)
        ft_say("kept %s: %s", folder, reason);
    if (reason)
        return true;
    if (!remove_folder(folder)) {
        ft_log_always("cannot remove %s: %s", folder, strerror(errno));
        return false;
    }
    ft_say("%s %s", is_dry_run ? "would remove" : "removed", folder);
    ++*count;
    return true;
}

static int prune_directory(const char *directory, int64_t before, int *count)
{
    struct ft_texts folders = {0};
    int status = FT_EXIT_WELL;
    struct ft_error error;

    if (ft_folders_of_user(&folders, directory, geteuid(), &error) < 0) {
        ft_log_always("%s", error.text);
        return FT_EXIT_USAGE;
    }
    FT_EACH (folder, folders)
        if (!prune_run(*folder, before, count))
            status = FT_EXIT_TROUBLE;
    FT_CLEAR(folders);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"older-than", required_argument, NULL, 'o'},
                                            {"dry-run", no_argument, NULL, 'n'},
                                            FT_HELP_OPTION,
                                            {0}};
    int64_t age = FT_SECOND * 30 * 24 * 3600;
    int status = FT_EXIT_WELL;
    struct ft_error error;
    int count = 0;

    for (int option; (option = ft_command_option(argc, argv, options, false)) >= 0;)
        if (option == 'n')
            is_dry_run = true;
        else if (ft_parse_time(optarg, &age, &error) < 0)
            ft_command_misuse("--older-than %s: %s", optarg, error.text);
    if (optind == argc)
        status = prune_directory(".", ft_wall_time() - age, &count);
    for (int i = optind; i < argc; i++)
        status = ft_command_worse(status, prune_directory(argv[i], ft_wall_time() - age, &count));
    printf("%d run%s, %s\n", count, count == 1 ? "" : "s", ft_describe_size(bytes));
    return status;
}

static void describe_options(void)
{
    puts("  --older-than TIME  only those that ended this long ago, such as 12h or 7d (default "
         "30d)\n"
         "  --dry-run          say what would be removed");
}

const struct ft_command ft_command_prune = {"prune", "[--older-than TIME] [--dry-run] [DIR...]",
                                            "removes the folders of runs that ended long ago", run,
                                            describe_options};
