/* exec: runs the user's command. Names and causes reach it only through the report. */
#include <string.h>
#include <sys/wait.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/log.h"
#include "tools/policy/policy.h"
#include "tools/report/report.h"
#include "tools/support/process.h"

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
    char *arguments[] = {"/bin/sh",
                         "-c",
                         "cd \"$1\" && exec /bin/sh -c \"$2\"",
                         "sh",
                         (char *)event->settings->work_dir,
                         (char *)event->settings->exec,
                         NULL};
    struct ft_texts environment = {0};
    pid_t child;

    FT_APPEND(environment, ft_format("FTSHIM_REPORT=%s/" FT_REPORT, event->folder));
    for (char **entry = environ; *entry; entry++)
        if (is_inherited(*entry))
            FT_APPEND(environment, *entry);
    FT_APPEND(environment, NULL);
    child = ft_process_spawn(&(struct ft_spawn){.arguments = arguments,
                                                .input = -1,
                                                .output = STDERR_FILENO,
                                                .environment = (char **)environment.items},
                             error);
    FT_CLEAR(environment);
    return child;
}

static void on_job(struct ft_event *event)
{
    struct ft_error error = {0};
    pid_t child = start(event, &error);
    int status = child < 0 ? -1
                           : ft_process_await(child, FT_WAIT_COMMAND(event->settings->timeout),
                                              keep_rank_waiting);
    bool exited = status != -1 && WIFEXITED(status);

    if (child > 0 && status == -1)
        ft_error_set(&error, 0, "did not end within FTSHIM_TIMEOUT, and was killed");
    else if (exited && status)
        ft_error_set(&error, 0, "exited with status %d", WEXITSTATUS(status));
    else if (child > 0 && status)
        ft_error_set(&error, 0, "died of signal %d", WTERMSIG(status));
    if (error.text[0])
        ft_log_info("warning: FTSHIM_EXEC: the command %s", error.text);
    event->news->exec = ft_keep(
        &(struct ft_exec){exited ? WEXITSTATUS(status) : FT_NONE, ft_text(error.text), NULL},
        sizeof(struct ft_exec));
}

const struct ft_policy ft_policy_exec = {.on_job = on_job};
