/* `ftshim doctor`: says what would be protected, without running the program. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/vfs.h>

#include "common/path.h"
#include "common/place.h"
#include "tools/cli/command.h"
#include "tools/cli/configuration.h"
#include "tools/cli/terminal.h"
#include "tools/doctor/examine.h"
#include "tools/doctor/findings.h"
#include "tools/report/describe.h"
#include "tools/report/folders.h"
#include "tools/rescue/verify.h"
#include "tools/support/process.h"

static void check_installation(void)
{
    static const enum ft_part parts[] = {FT_LIBRARY, FT_GUARDIAN, FT_VERIFIER, FT_SYMBOLIZER};
    struct ft_error error;
    char path[PATH_MAX];

    for (size_t i = 0; i < FT_COUNT(parts); i++)
        if (ft_process_installed(path, parts[i], &error) < 0)
            ft_finding(FT_PROBLEM, "install ftshim again", "%s", error.text);
        else if (i == 0)
            ft_finding_ok("ftshim " FT_VERSION ": %s", path);
    if (!dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL) &&
        ft_process_installed(path, FT_UNWINDER, &error) < 0)
        ft_finding(FT_PROBLEM, "install libunwind on every host",
                   "libunwind.so.8 is missing: only what the program itself flushes will be saved");
}

/* Returns the free bytes, or -1. */
static int64_t check_directory(const char *role, const char *path, enum ft_level if_unusable,
                               const char *remedy)
{
    struct statfs disk;

    if (access(path, W_OK | X_OK) < 0 || statfs(path, &disk) < 0) {
        ft_finding(if_unusable, remedy, "%s %s cannot be written: %s", role, path, strerror(errno));
        return -1;
    }
    ft_finding(disk.f_bavail ? FT_OK : FT_PROBLEM, "free some space", "%s %s: %s free%s", role,
               path, ft_describe_size(disk.f_bavail * disk.f_bsize),
               disk.f_type == TMPFS_MAGIC ? ", in memory, where it counts against the job's limit"
                                          : "");
    return (int64_t)disk.f_bavail * disk.f_bsize;
}

/* It leaves no folder that was not there. */
static void check_runs(const char *work_dir)
{
    struct ft_error error;
    const char *runs = ft_folders_make_own(work_dir, &error);
    const char *path = runs ? ft_format("%s/%s", work_dir, runs) : NULL;

    if (!runs || access(path, W_OK | X_OK) < 0)
        ft_finding(FT_PROBLEM, "mend that, or set FTSHIM_WORK_DIR", "%s",
                   runs ? ft_format("%s cannot be written: %s", path, strerror(errno))
                        : error.text);
    else if (strcmp(runs, FT_RUNS) != 0)
        ft_finding_ok("the directory is shared: your runs go in %s", path);
    if (path)
        rmdir(path);
}

static void check_directories(const struct ft_settings *settings)
{
    struct ft_places places;
    char parent[PATH_MAX];
    int64_t room;

    ft_path_parent(parent, settings->work_dir);
    if (access(settings->work_dir, F_OK) < 0)
        room = check_directory("the work directory does not exist yet; its parent", parent,
                               FT_PROBLEM, "create it, or change FTSHIM_WORK_DIR");
    else
        room = check_directory("work directory", settings->work_dir, FT_PROBLEM,
                               "set FTSHIM_WORK_DIR to a writable directory");
    if (room >= 0 && access(settings->work_dir, F_OK) == 0)
        check_runs(settings->work_dir);
    ft_places_init(&places, settings);
    for (int i = 0; i < places.fast_count; i++) {
        if (check_directory("fast path", places.directories[i], FT_NOTE,
                            "make sure that it exists on the job's hosts") > 2 * room &&
            room >= 0)
            ft_finding(FT_NOTE, "leave room in the work directory for the largest file",
                       "it could hold more than the work directory can take");
        if (ft_path_below(settings->work_dir, places.directories[i]))
            ft_finding(FT_NOTE, "set FTSHIM_WORK_DIR to storage that outlives the job",
                       "the work directory lies under it");
    }
    ft_places_free(&places);
}

static void show_source(const char *variable, const struct ft_config *config)
{
    if (getenv(variable))
        ft_finding_ok("%s=%s, from the environment", variable, getenv(variable));
    for (const struct ft_config_line *line = config->lines; line < config->lines + config->count;
         line++)
        if (line->is_used && strcmp(line->name, variable) == 0)
            ft_finding_ok("%s=%s, from %s, line %d", variable, line->value, config->path,
                          line->number);
}

static void show_sources(const struct ft_config *config)
{
    char fault[PATH_MAX];

#define SETTING(field, variable, ...) show_source("FTSHIM_" variable, config);
#include "common/settings.def"
#undef SETTING
    ft_finding_ok("a setting that is not listed has its default");
    for (const char *faults = config->faults; ft_list_next(&faults, "\n", fault);)
        ft_finding(FT_PROBLEM, "correct the file; until then, jobs run with a warning", "%s",
                   fault);
}

static void check_settings(struct ft_settings *settings)
{
    const struct ft_config *config;
    struct ft_error error;

    if (ft_settings_warn_unknown())
        ft_finding(FT_NOTE, "correct the names given above", "some FTSHIM_ variables mean nothing");
    if (ft_configuration_read(settings, &config, &error) < 0) {
        ft_finding(FT_PROBLEM, "correct it, or the job will stop in MPI_Init", "%s", error.text);
        return;
    }
    show_sources(config);
    check_directories(settings);
    if (!settings->policies.count)
        ft_finding(FT_PROBLEM, "unset FTSHIM_POLICY",
                   "FTSHIM_POLICY=abort: nothing will be protected");
    else if (settings->commits == FT_COMMITS_PROGRAM || !settings->flush_interval)
        ft_finding(FT_NOTE, "make sure that the program flushes",
                   "after a SIGKILL, files go back to the program's own last flush");
    else
        ft_finding_ok("after a SIGKILL, files go back about %s",
                      ft_describe_duration(settings->flush_interval));
    if (!settings->sync_interval)
        ft_finding(FT_NOTE, "leave FTSHIM_SYNC_INTERVAL at auto to keep a mirror",
                   "if a host is lost, its fast-path files are lost with it");
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {FT_HELP_OPTION, {0}};
    static struct ft_program program;
    static struct ft_settings settings;
    struct ft_error error;
    const char *script;
    const char *module;
    int problems;

    ft_command_option(argc, argv, options, true);
    script = optind < argc && ft_examine_is_python(argv[optind]) ? argv[optind + 1] : NULL;
    module = script && strcmp(script, "-m") == 0 ? argv[optind + 2] : NULL;
    if (argc - optind > 1 + (script != NULL) + (module != NULL) ||
        (script && *script == '-' && !module))
        ft_command_misuse("name one program, or a Python and its script, without their arguments");
    if (optind < argc && ft_program_read(&program, argv[optind], &error) < 0)
        ft_command_misuse("%s", error.text);
    check_installation();
    check_settings(&settings);
    if (optind < argc)
        ft_examine(&program, script, module, &settings);
    problems = ft_finding_problems();
    FT_CLEAR(program.libraries);
    printf("%d problem%s\n", problems, problems == 1 ? "" : "s");
    return problems ? FT_EXIT_TROUBLE : FT_EXIT_WELL;
}

const struct ft_command ft_command_doctor = {"doctor", "[PROGRAM, or INTERPRETER SCRIPT]",
                                             "says whether and how far a run would be protected",
                                             run, NULL};
