/* Started by a rank, as store/protocol.h describes. Not for users. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "store/io.h"
#include "store/log.h"
#include "store/path.h"
#include "tools/guardian/agent.h"
#include "tools/guardian/mirroring.h"
#include "tools/guardian/presence.h"
#include "tools/guardian/ranks.h"
#include "tools/guardian/uplink.h"

#define RESERVED_BYTES (64L * 1024)

/* Launchers and schedulers signal whole jobs. The guardian ends when its ranks have. */
static void detach(void)
{
    static const int ignored[] = {SIGPIPE, SIGTERM, SIGINT,  SIGHUP, SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGXFSZ, SIGTTOU};
    struct rlimit limit;
    sigset_t none;
    int null;

    closefrom(FT_GUARDIAN_JOB);
    null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (null > STDERR_FILENO)
        close(null);
    fcntl(FT_GUARDIAN_LISTENER, F_SETFD, FD_CLOEXEC);
    fcntl(FT_GUARDIAN_LISTENER, F_SETFL, O_NONBLOCK);
    for (size_t i = 0; i < FT_COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    (void)!chdir("/");
}

static json_t *founder_command(void)
{
    static char text[65536];
    json_t *command = json_array();
    char path[64];
    ssize_t length;
    int fd;

    snprintf(path, sizeof path, "/proc/%d/cmdline", ft_guardian.job.founder_pid);
    fd = ft_sys_open(path, O_RDONLY, 0);
    length = fd < 0 ? 0 : ft_io_read(fd, text, sizeof text - 1, 0);
    ft_io_close(&fd);
    for (const char *word = text; word < text + length; word += strlen(word) + 1)
        json_array_append_new(command, ft_json_text(word));
    return command;
}

static json_t *base_report(void)
{
    static const char *const copied[][2] = {{"FTSHIM_LAUNCH", "launch"},
                                            {"FTSHIM_PREVIOUS_REPORT", "previous_report"},
                                            {"SLURM_JOB_ID", "batch_job"}};
    const struct ft_job *job = &ft_guardian.job;
    const char *attempt = getenv("FTSHIM_ATTEMPT");
    json_t *report = json_pack("{si ss ss si so so so sn sn s[]}", "format", FT_REPORT_FORMAT,
                               "run", job->run, "outcome", "running", "ranks", job->ranks, "host",
                               ft_json_text(job->founder ? job->hub.host : ft_guardian.host),
                               "command", founder_command(), "started", ft_json_time(job->started),
                               "ended", "cause", "files");

    for (size_t i = 0; i < FT_COUNT(copied); i++)
        if (getenv(copied[i][0]))
            json_object_set_new(report, copied[i][1], ft_json_text(getenv(copied[i][0])));
    if (attempt)
        json_object_set_new(report, "attempt", json_integer(strtol(attempt, NULL, 10)));
    return report;
}

static void reserve_room(void)
{
    char path[PATH_MAX];
    struct ft_error ignored;
    int fd = ft_path_format(path, &ignored, "%s/" FT_RESERVE, ft_guardian.folder) < 0
                 ? -1
                 : ft_sys_open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);

    if (fd >= 0)
        posix_fallocate(fd, 0, RESERVED_BYTES);
    ft_io_close(&fd);
}

/* A work directory is made if need be, but a mistyped path does not grow a tree. */
static int found_run(struct ft_error *error)
{
    const char *work_dir = ft_guardian.job.settings.work_dir;
    char path[PATH_MAX];

    if (!work_dir[0])
        return ft_error_set(error, 0, "the current directory has been deleted");
    if (access(work_dir, F_OK) < 0 && mkdir(work_dir, 0777) < 0 && errno != EEXIST)
        return ft_error_set(error, errno, "cannot create %s", work_dir);
    if (ft_path_format(path, error, "%s/" FT_REPORT, ft_guardian.folder) < 0 ||
        ft_presence_start(error) < 0)
        return -1;
    if (ft_json_save(path, ft_guardian.base, error) == 0) {
        reserve_room();
        return 0;
    }
    ft_presence_end(false);
    rmdir(ft_guardian.folder);
    return -1;
}

/* A mistyped name would leave the real fast path's files where they are. */
static void check_fast_path(void)
{
    const struct ft_job *job = &ft_guardian.job;
    char missing[PATH_MAX];
    json_t *warning;

    if ((job->founder && job->lacks_fast_path) ||
        !ft_settings_missing_fast_path(&job->settings, missing))
        return;
    warning = ft_json_format("FTSHIM_FAST_PATH: %s does not exist on %s; a file that is not under "
                             "the fast path is saved only where it lies",
                             missing, ft_guardian.host);
    ft_log_info("warning: %s", json_string_value(warning));
    json_decref(ft_guardian_report(json_pack("{s[o]}", "warnings", warning)));
}

int main(void)
{
    struct ft_welcome *welcome = &ft_ranks_welcome;
    struct ft_job *job = &ft_guardian.job;

    if (ft_io_read(FT_GUARDIAN_JOB, job, sizeof *job, 0) != sizeof *job) {
        ft_log_always(
            "ftshim-guardian is started by the libftshim.so of the same build, not by hand");
        return 2;
    }
    detach();
    json_object_seed(0);
    ft_log_level = job->settings.log;
    ft_guardian.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ft_record_this_host(ft_guardian.host);
    ft_guardian.base = base_report();
    welcome->accepted =
        ft_path_format(ft_guardian.folder, &welcome->error, "%s/" FT_RUNS "/%s",
                       job->settings.work_dir[1] ? job->settings.work_dir : "", job->run) == 0;
    if (welcome->accepted && job->founder == 0)
        welcome->accepted = found_run(&welcome->error) == 0;
    else if (welcome->accepted && ft_presence_start(&welcome->error) < 0)
        ft_log_info("warning: on %s, %s", ft_guardian.host, welcome->error.text);
    if (welcome->accepted) {
        ft_presence_tell_launcher("started");
        check_fast_path();
        ft_uplink_start(&welcome->hub);
        ft_mirroring_start();
    }
    ft_agent_run();
}
