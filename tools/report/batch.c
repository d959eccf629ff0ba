#include "tools/report/batch.h"

#include <fcntl.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/sys.h"
#include "tools/support/process.h"

enum { TAIL = 65536 };

/* It closes FD. */
static const char *tail_of(int fd)
{
    static _Thread_local char text[TAIL + 1];
    off_t size = ft_sys_lseek(fd, 0, SEEK_END);
    ssize_t length = size < 0 ? 0 : ft_io_read(fd, text, TAIL, size - ft_min(size, TAIL));

    ft_io_close(&fd);
    text[length < 0 ? 0 : length] = '\0';
    return text;
}

/* The value that follows KEY, up to one of the ENDS. */
static const char *value_of(const char *text, const char *key, const char *ends)
{
    const char *value = strstr(text, key);

    value = value ? value + strlen(key) : "";
    return ft_format("%.*s", (int)strcspn(value, ends), value);
}

static const char *show_job(const char *job, int64_t patience)
{
    char *arguments[] = {"/usr/bin/env", "scontrol", "show", "job", (char *)job, NULL};
    int fd = ft_kernel_memory_file("scontrol");
    struct ft_error ignored;
    pid_t child = ft_process_spawn(
        &(struct ft_spawn){.arguments = arguments, .input = -1, .output = fd, .quiet = true},
        &ignored);

    if (child > 0)
        ft_process_await(child, patience, NULL);
    return ft_text(tail_of(fd));
}

/* Until its last process has gone, a job is only COMPLETING. But Slurm has by then written
 * "*** JOB 12 ON node CANCELLED AT 2026-12-25T17:00:00 DUE TO TIME LIMIT ***" to its output. */
static const char *deed_in_output(const char *shown, const char *job)
{
    int fd = ft_sys_open(value_of(shown, "\n   StdErr=", "\n"), O_RDONLY | O_NONBLOCK, 0);
    const char *notice = value_of(tail_of(fd), ft_format("*** JOB %s ON ", job), "\n");

    if (strstr(notice, "TIME LIMIT"))
        return FT_BATCH_TIME_LIMIT;
    if (strstr(notice, "PREEMPTION"))
        return "preempted";
    return strstr(notice, " CANCELLED AT ") && !strstr(notice, " DUE TO ") ? "cancelled" : "";
}

static bool is_job_number(const char *job)
{
    return job && *job && !job[strspn(job, "0123456789")];
}

/* Slurm has told a job its end since 23.02, but only as it was at the start. */
int64_t ft_batch_time_limit(const char *job)
{
    const char *end =
        is_job_number(job) ? value_of(show_job(job, FT_WAIT_PROBE), " EndTime=", " \n") : "";
    struct tm time = {.tm_isdst = -1};

    if (strptime(end, "%Y-%m-%dT%H:%M:%S", &time))
        return mktime(&time) * FT_SECOND;
    return (int64_t)ft_min(strtoull(ft_text(getenv("SLURM_JOB_END_TIME")), NULL, 10),
                           INT64_MAX / FT_SECOND) *
           FT_SECOND;
}

void ft_batch_explain(struct ft_cause *cause, const char *job, int64_t patience)
{
    const char *shown;
    const char *state;

    if ((cause->kind != FT_CAUSE_TERMINATED && cause->kind != FT_CAUSE_KILLED) ||
        cause->out_of_memory || !is_job_number(job))
        return;
    shown = show_job(job, patience);
    state = value_of(shown, "\n   JobState=", " \n");
    if (strcmp(state, "TIMEOUT") == 0 ||
        strcmp(value_of(shown, " Reason=", " \n"), "TimeLimit") == 0)
        cause->batch = FT_BATCH_TIME_LIMIT;
    else if (strcmp(state, "CANCELLED") == 0)
        cause->batch = "cancelled";
    else if (strcmp(state, "PREEMPTED") == 0)
        cause->batch = "preempted";
    else if (strcmp(state, "COMPLETING") == 0)
        cause->batch = deed_in_output(shown, job);
}
