/* exec: runs the user's command. Names and causes reach it only through the report. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/io.h"
#include "store/log.h"
#include "tools/policy/policy.h"
#include "tools/run/process.h"

static void keep_rank_waiting(void)
{
    ft_progress++;
}

/* The command is not part of the job, and an MPI program that it starts must not think so. */
static bool is_inherited(const char *entry)
{
    static const char *const dropped[] = {"FTSHIM_REPORT=", "FTSHIM_LAUNCH=", "PMI_", "PMIX_",
                                          "OMPI_COMM_WORLD_"};

    for (size_t i = 0; i < FT_COUNT(dropped); i++)
        if (strncmp(entry, dropped[i], strlen(dropped[i])) == 0)
            return false;
    return true;
}

static pid_t start(const struct ft_event *event, struct ft_error *error)
{
    char *arguments[] = {"/bin/sh", "-c", (char *)event->settings->exec, NULL};
    char variable[PATH_MAX + 32];
    char **environment;
    size_t count = 0;
    pid_t child;

    while (environ[count])
        count++;
    environment = calloc(count + 2, sizeof *environment);
    if (!environment)
        return ft_error_set(error, ENOMEM, "could not be started");
    snprintf(variable, sizeof variable, "FTSHIM_REPORT=%s/" FT_REPORT, event->folder);
    environment[0] = variable;
    for (size_t from = 0, to = 1; from < count; from++)
        if (is_inherited(environ[from]))
            environment[to++] = environ[from];
    child = ft_process_spawn(&(struct ft_spawn){.arguments = arguments,
                                                .directory = event->settings->work_dir,
                                                .input = -1,
                                                .output = STDERR_FILENO,
                                                .environment = environment},
                             error);
    free(environment);
    return child;
}

static void on_job(struct ft_event *event)
{
    struct ft_error error = {0};
    pid_t child = start(event, &error);
    int status =
        child < 0 ? -1 : ft_process_await(child, event->settings->timeout, keep_rank_waiting);
    bool exited = status != -1 && WIFEXITED(status);

    if (child > 0 && status == -1)
        ft_error_set(&error, 0, "did not end within FTSHIM_TIMEOUT, and was killed");
    else if (exited && status)
        ft_error_set(&error, 0, "exited with status %d", WEXITSTATUS(status));
    else if (child > 0 && status)
        ft_error_set(&error, 0, "died of signal %d", WTERMSIG(status));
    if (error.text[0])
        ft_log_info("warning: FTSHIM_EXEC: the command %s", error.text);
    json_object_set_new(event->news, "exec",
                        json_pack("{so so}", "status",
                                  exited ? json_integer(WEXITSTATUS(status)) : json_null(), "error",
                                  ft_json_text(error.text[0] ? error.text : NULL)));
}

const struct ft_policy ft_policy_exec = {.on_job = on_job};
