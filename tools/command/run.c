#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/io.h"
#include "store/log.h"
#include "store/path.h"
#include "tools/command/command.h"
#include "tools/command/hostfile.h"
#include "tools/command/restart.h"
#include "tools/run/report.h"

#define PLACEHOLDER "{hostfile}"
#define MOST_RESTARTS 100000

static const struct flag {
    const char *variable;
    const char *form;
    const char *fallback;
    const char *help;
} flags[] = {
#define SETTING(field, variable, type, form, fallback, help)                                       \
    {"FTSHIM_" variable, form, fallback, help},
#include "store/settings.def"
#undef SETTING
    {"RUN_RESTARTS", "N", "0", "launch again after a failure, up to N times"},
    {"RUN_RESTART_COMMAND", "COMMAND", "", "a shell command for the later attempts"},
    {"RUN_HOSTFILE", "FILE", "", "the hosts; a copy without the bad ones replaces " PLACEHOLDER},
    {"RUN_MIN_HOSTS", "N", "", "restart on as few as N hosts, even if they lack slots"},
    {"RUN_PROBE", "COMMAND", "", "a shell command that succeeds if the host $1 is reachable"},
};

/* The flags after the settings. */
enum {
    RESTARTS = FT_COUNT(flags) - 5,
    RESTART_COMMAND,
    HOSTFILE,
    MIN_HOSTS,
    PROBE,
    FIRST_VALUE = 256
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
        options[i + 1] = (struct option){names[i], required_argument, NULL, FIRST_VALUE + (int)i};
    for (int option; (option = ft_command_option(argc, argv, options, true)) >= 0;) {
        values[option - FIRST_VALUE] = optarg;
        if (option - FIRST_VALUE < RESTARTS)
            setenv(flags[option - FIRST_VALUE].variable, optarg, true);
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

static json_t *substitute(const char *word, const char *replacement)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    json_t *result;

    for (const char *found; replacement && (found = strstr(word, PLACEHOLDER));
         word = found + strlen(PLACEHOLDER))
        fprintf(stream, "%.*s%s", (int)(found - word), word, replacement);
    fputs(word, stream);
    fclose(stream);
    result = json_string_nocheck(text);
    free(text);
    return result;
}

/* The path reaches the shell as an argument, never as part of its text. */
static json_t *command_for(char **words, long attempt, const char *hostfile)
{
    json_t *arguments = json_array();

    if (attempt > 1 && values[RESTART_COMMAND])
        return json_pack("[ss o s o]", "/bin/sh", "-c",
                         substitute(values[RESTART_COMMAND], hostfile ? "\"$1\"" : NULL), "sh",
                         json_string_nocheck(hostfile ? hostfile : ""));
    for (; *words; words++)
        json_array_append_new(arguments, substitute(*words, hostfile));
    return arguments;
}

static json_t *read_hosts(char **words)
{
    bool used = values[RESTART_COMMAND] && strstr(values[RESTART_COMMAND], PLACEHOLDER);
    struct ft_error error;
    json_t *hosts;

    for (; *words; words++)
        used |= strstr(*words, PLACEHOLDER) != NULL;
    if (used != (values[HOSTFILE] != NULL))
        ft_command_misuse("--hostfile FILE and " PLACEHOLDER " in the command go together");
    hosts = used ? ft_hostfile_read(values[HOSTFILE], &error) : NULL;
    if (used && !hosts)
        ft_command_misuse("%s", error.text);
    return hosts;
}

static struct ft_launch attempt_once(char **words, long attempt, const struct ft_restarts *restarts,
                                     const struct ft_settings *settings)
{
    struct ft_launch launch = {.status = W_EXITCODE(FT_EXIT_TROUBLE, 0)};
    char hostfile[PATH_MAX];
    struct ft_error error;
    char number[24];
    json_t *arguments;

    if (restarts->hosts && (ft_path_format(hostfile, &error, "%s/" FT_RUNS "/.hostfile-%d",
                                           settings->work_dir, getpid()) < 0 ||
                            ft_io_make_parents(hostfile, false, &error) < 0 ||
                            ft_hostfile_write(hostfile, restarts->hosts, &error) < 0)) {
        ft_log_always("%s", error.text);
        return launch;
    }
    snprintf(number, sizeof number, "%ld", attempt);
    /* Inside a launcher, it may be an outer `ftshim run` that counts. */
    setenv("FTSHIM_ATTEMPT", number, values[RESTARTS] != NULL);
    arguments = command_for(words, attempt, restarts->hosts ? hostfile : NULL);
    launch = ft_launch(arguments, settings);
    json_decref(arguments);
    if (restarts->hosts)
        unlink(hostfile);
    return launch;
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
    char path[PATH_MAX];
    struct ft_error error;

    read_flags(argc, argv);
    restarts = (struct ft_restarts){.most = count_from(RESTARTS),
                                    .fewest_hosts = count_from(MIN_HOSTS),
                                    .probe = values[PROBE],
                                    .same_command = !values[RESTART_COMMAND],
                                    .hosts = read_hosts(argv + optind)};
    if (restarts.most && (getenv("PMI_RANK") || getenv("PMIX_RANK")))
        ft_command_misuse(
            "--restarts cannot work inside a launcher; put `ftshim run` in front of it");
    if (ft_settings_read(&settings, getcwd(path, sizeof path) ? path : "", &error) < 0)
        ft_command_misuse("%s", error.text);
    ft_log_level = settings.log;
    if (ft_launch_prepare(&error) < 0) {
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
        if (launch.report && ft_path_format(path, &error, "%s/" FT_REPORT, launch.folder) == 0)
            setenv("FTSHIM_PREVIOUS_REPORT", path, true);
        ft_log_info("attempt %ld failed; starting attempt %ld of at most %ld", attempt, attempt + 1,
                    restarts.most + 1);
        ft_launch_free(&launch);
    }
}

const struct ft_command ft_command_run = {
    "run", "[OPTIONS] -- COMMAND", "runs a command under the preload, and waits for its rescues",
    run, describe_options};
