/* `ftshim run`: launches a command under the preload, and again after a failure. */
#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/host.h"
#include "common/io.h"
#include "common/log.h"
#include "tools/cli/command.h"
#include "tools/cli/configuration.h"
#include "tools/launcher/restart.h"
#include "tools/report/report.h"
#include "tools/rescue/restore.h"

#define PLACEHOLDER "{hostfile}"
#define MOST_RESTARTS 100000

enum {
#define SETTING(field, ...) SETTING_##field,
#include "common/settings.def"
#undef SETTING
    RESTARTS,
    RESTART_COMMAND,
    HOSTFILE,
    MIN_HOSTS,
    PROBE,
    RESTORE,
    FIRST_VALUE = 256 /* for getopt */
};

static const struct flag {
    const char *variable;
    const char *form;
    const char *fallback;
    const char *help;
} flags[] = {
#define SETTING(field, variable, type, form, fallback, help)                                       \
    [SETTING_##field] = {"FTSHIM_" variable, form, fallback, help},
#include "common/settings.def"
#undef SETTING
    [RESTARTS] = {"RUN_RESTARTS", "N", "0", "launch again after a failure, up to N times"},
    [RESTART_COMMAND] = {"RUN_RESTART_COMMAND", "COMMAND", "",
                         "a shell command for the later attempts"},
    [HOSTFILE] = {"RUN_HOSTFILE", "FILE", "",
                  "the hosts; a copy without the bad ones replaces " PLACEHOLDER},
    [MIN_HOSTS] = {"RUN_MIN_HOSTS", "N", "",
                   "restart on as few as N hosts, even if they lack slots"},
    [RESTORE] = {"RUN_RESTORE", "", "",
                 "before each restart, put the rescued files back where they were"},
    [PROBE] = {"RUN_PROBE", "COMMAND", "",
               "a shell command that succeeds if the host $1 is reachable"},
};

static char names[FT_COUNT(flags)][32];
static const char *values[FT_COUNT(flags)];

static void name_flags(void)
{
    for (size_t i = 0; i < FT_COUNT(flags); i++) {
        const char *letters = strchr(flags[i].variable, '_') + 1;

        for (size_t j = 0; letters[j]; j++)
            names[i][j] = (char)(letters[j] == '_' ? '-' : tolower(letters[j]));
    }
}

static void describe_options(void)
{
    for (size_t i = 0; i < FT_COUNT(flags); i++)
        printf("  --%s %-*s %s%s%s%s\n", names[i], 25 - (int)strlen(names[i]), flags[i].form,
               flags[i].help, *flags[i].fallback ? " (default " : "", flags[i].fallback,
               *flags[i].fallback ? ")" : "");
}

static void read_flags(int argc, char **argv)
{
    struct option options[FT_COUNT(flags) + 2] = {FT_HELP_OPTION};

    name_flags();
    for (size_t i = 0; i < FT_COUNT(flags); i++)
        options[i + 1] = (struct option){names[i], *flags[i].form ? required_argument : no_argument,
                                         NULL, FIRST_VALUE + (int)i};
    for (int option; (option = ft_command_option(argc, argv, options, true)) >= 0;) {
        values[option - FIRST_VALUE] = optarg ? optarg : "";
        if (strncmp(flags[option - FIRST_VALUE].variable, "FTSHIM_", 7) == 0)
            setenv(flags[option - FIRST_VALUE].variable, values[option - FIRST_VALUE], true);
    }
    if (optind == argc)
        ft_command_misuse("name the command to run");
}

static long count_from(int flag)
{
    char *end;
    long count = values[flag] ? strtol(values[flag], &end, 10) : 0;

    if (values[flag] &&
        (end == values[flag] || end[strspn(end, " \t\r")] || count < 0 || count > MOST_RESTARTS))
        ft_command_misuse("--%s %s: not a number from 0 to %d", names[flag], values[flag],
                          MOST_RESTARTS);
    return count;
}

static const char *substitute(const char *word, const char *replacement)
{
    const char *found = replacement ? strstr(word, PLACEHOLDER) : NULL;

    return found ? ft_format("%.*s%s%s", (int)(found - word), word, replacement,
                             substitute(found + strlen(PLACEHOLDER), replacement))
                 : word;
}

/* The path reaches the shell as an argument, never as part of its text. */
static struct ft_texts command_for(char **words, long attempt, const char *hostfile)
{
    struct ft_texts arguments = {0};

    if (attempt > 1 && values[RESTART_COMMAND]) {
        const char *shell[] = {"/bin/sh", "-c",
                               substitute(values[RESTART_COMMAND], hostfile ? "\"$1\"" : NULL),
                               "sh", ft_text(hostfile)};

        for (size_t i = 0; i < FT_COUNT(shell); i++)
            FT_APPEND(arguments, shell[i]);
        return arguments;
    }
    for (; *words; words++)
        FT_APPEND(arguments, substitute(*words, hostfile));
    return arguments;
}

static struct ft_hostfile read_hosts(char **words)
{
    bool used = values[RESTART_COMMAND] && strstr(values[RESTART_COMMAND], PLACEHOLDER);
    struct ft_error error;
    struct ft_hostfile hosts = {0};

    for (; *words; words++)
        used |= strstr(*words, PLACEHOLDER) != NULL;
    if (used != (values[HOSTFILE] != NULL))
        ft_command_misuse("--hostfile FILE and " PLACEHOLDER " in the command go together");
    if (used && ft_hostfile_read(&hosts, values[HOSTFILE], &error) < 0)
        ft_command_misuse("%s", error.text);
    return hosts;
}

static struct ft_launch attempt_once(char **words, long attempt, const struct ft_restarts *restarts,
                                     const struct ft_settings *settings)
{
    struct ft_launch launch = {.status = W_EXITCODE(FT_EXIT_TROUBLE, 0)};
    const char *hostfile = restarts->hosts.count
                               ? ft_format("%s/.ftshim-hostfile-%d", settings->work_dir, getpid())
                               : NULL;
    struct ft_texts arguments;
    struct ft_error error;

    if (hostfile && (ft_io_make_parents(hostfile, false, &error) < 0 ||
                     ft_hostfile_write(restarts->hosts, hostfile, &error) < 0)) {
        ft_log_always("%s", error.text);
        return launch;
    }
    /* Inside a launcher, it may be an outer `ftshim run` that counts. */
    setenv("FTSHIM_ATTEMPT", ft_format("%ld", attempt), values[RESTARTS] != NULL);
    arguments = command_for(words, attempt, hostfile);
    launch = ft_launch(arguments, settings);
    FT_CLEAR(arguments);
    if (hostfile)
        unlink(hostfile);
    return launch;
}

static void tell_restored(bool well, const char *line)
{
    ft_log_info("%s%s", well ? "" : "warning: ", line);
}

/* The guardians restore on every host, within MPI_Init. A script may look here before that. Returns
 * whether the next attempt can start. It would take a torn file for a sound one. */
static bool restore_for(const struct ft_launch *launch)
{
    char host[FT_HOST_SIZE];
    struct ft_restore restore = {
        .for_restart = true, .host = host, .rank = FT_NONE, .tell = tell_restored};

    ft_host_name(host);
    if (ft_restore(&restore, launch->folder).leaves_unsound) {
        ft_log_always(
            "not restarting: the program would open a file that is not fit to restart from");
        return false;
    }
    setenv("FTSHIM_RESTORE_FROM", launch->folder, true);
    return true;
}

static int exit_as(const struct ft_launch *launch)
{
    if (!WIFSIGNALED(launch->status))
        return launch->status ? WEXITSTATUS(launch->status) : launch->failed;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(launch->status), SIG_DFL);
    raise(WTERMSIG(launch->status));
    return 128 + WTERMSIG(launch->status);
}

static int run(int argc, char **argv)
{
    static struct ft_settings settings;
    static struct ft_restarts restarts;
    static struct ft_launch launch;
    const struct ft_config *config;
    struct ft_error error;

    read_flags(argc, argv);
    restarts = (struct ft_restarts){.most = count_from(RESTARTS),
                                    .fewest_hosts = count_from(MIN_HOSTS),
                                    .probe = values[PROBE],
                                    .same_command = !values[RESTART_COMMAND],
                                    .hosts = read_hosts(argv + optind)};
    if (values[RESTORE] && !values[RESTARTS])
        ft_command_misuse(
            "--restore needs --restarts; --restore-from RUN is for the first attempt");
    if (restarts.most && (getenv("PMI_RANK") || getenv("PMIX_RANK")))
        ft_command_misuse(
            "--restarts cannot work inside a launcher; put `ftshim run` in front of it");
    if (ft_configuration_read(&settings, &config, &error) < 0)
        ft_command_misuse("%s", error.text);
    ft_log_level = settings.log;
    if (ft_launch_prepare(argv + optind, restarts.most, &error) < 0) {
        ft_log_always("%s", error.text);
        return FT_EXIT_TROUBLE;
    }
    if (values[RESTARTS])
        unsetenv("FTSHIM_PREVIOUS_REPORT");
    for (long attempt = 1;; attempt++) {
        launch = attempt_once(argv + optind, attempt, &restarts, &settings);
        if (!restarts.most || (!launch.status && !launch.failed) ||
            !ft_restarts_allow(&restarts, &launch, attempt))
            return exit_as(&launch);
        if (launch.folder)
            setenv("FTSHIM_PREVIOUS_REPORT", ft_format("%s/" FT_REPORT, launch.folder), true);
        if (launch.folder && values[RESTORE] && !restore_for(&launch))
            return exit_as(&launch);
        ft_log_info("attempt %ld failed; starting attempt %ld of at most %ld", attempt, attempt + 1,
                    restarts.most + 1);
        ft_run_free(&launch.run);
    }
}

const struct ft_command ft_command_run = {
    "run", "[OPTIONS] -- COMMAND", "runs a command under the preload, and waits for its rescues",
    run, describe_options};
