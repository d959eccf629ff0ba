/* Started by a rank, as common/protocol.h describes. Not for users. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "common/io.h"
#include "common/log.h"
#include "common/sys.h"
#include "tools/guardian/agent/admission.h"
#include "tools/guardian/agent/agent.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/agent/mirroring.h"
#include "tools/guardian/agent/uplink.h"
#include "tools/guardian/core/guardian.h"
#include "tools/report/folders.h"
#include "tools/report/report.h"

#define RESERVED_BYTES (64L * 1024)

/* Launchers and schedulers signal whole jobs. The guardian ends when its ranks have. */
static void detach(void)
{
    static const int ignored[] = {SIGPIPE, SIGTERM, SIGINT,  SIGHUP, SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGXFSZ, SIGTTOU};
    struct rlimit limit;
    sigset_t none;
    int null;

    dup2(FT_GUARDIAN_STDERR, STDERR_FILENO);
    ft_io_close_from(FT_GUARDIAN_JOB);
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

static struct ft_texts founder_command(void)
{
    static char text[65536];
    size_t length = ft_io_read_text(ft_format("/proc/%d/cmdline", ft_guardian.job.founder_pid),
                                    text, sizeof text);
    struct ft_texts command = {0};

    for (const char *word = text; word < text + length; word += strlen(word) + 1)
        FT_APPEND(command, ft_text(word));
    FT_KEEP_LIST(command);
    return command;
}

static struct ft_run base_report(void)
{
    const struct ft_job *job = &ft_guardian.job;

    return (struct ft_run){
        .format = FT_REPORT_FORMAT,
        .run = job->run,
        .outcome = FT_RUN_RUNNING,
        .ranks = job->ranks,
        .host = job->founder ? job->hub.host : ft_guardian.host,
        .command = founder_command(),
        .started = job->started,
        .in_scratch = job->settings.work_dir_is_scratch,
        .launch = getenv("FTSHIM_LAUNCH"),
        .previous_report = getenv("FTSHIM_PREVIOUS_REPORT"),
        .batch_job = getenv("SLURM_JOB_ID"),
        .attempt = strtol(ft_text(getenv("FTSHIM_ATTEMPT")), NULL, 10),
    };
}

static void reserve_room(void)
{
    int fd = ft_sys_open(ft_format("%s/" FT_RESERVE, ft_guardian.folder),
                         O_WRONLY | O_CREAT | O_EXCL, 0644);

    if (fd >= 0)
        posix_fallocate(fd, 0, RESERVED_BYTES);
    ft_io_close(&fd);
}

/* A work directory is made if need be, but a mistyped path does not grow a tree. */
static int found_run(struct ft_error *error)
{
    const char *work_dir = ft_guardian.job.settings.work_dir;
    const char *runs;

    if (!work_dir[0])
        return ft_error_set(error, 0, "the current directory has been deleted");
    if (access(work_dir, F_OK) < 0 && mkdir(work_dir, 0777) < 0 && errno != EEXIST)
        return ft_error_set(error, errno, "cannot create %s", work_dir);
    runs = ft_folders_make_own(work_dir, error);
    if (!runs)
        return -1;
    snprintf(ft_guardian.job.runs, sizeof ft_guardian.job.runs, "%s", runs);
    ft_guardian.folder = ft_format(FT_FOLDER, FT_FOLDER_OF(&ft_guardian.job));
    if (ft_heartbeat_start(error) < 0)
        return -1;
    if (ft_json_save(&ft_run_schema, &ft_guardian.base,
                     ft_format("%s/" FT_REPORT, ft_guardian.folder), error) == 0) {
        if (*ft_guardian.job.settings.scratch_start)
            ft_folders_point_to(ft_guardian.folder, ft_guardian.job.settings.scratch_start);
        reserve_room();
        return 0;
    }
    ft_heartbeat_end(false);
    rmdir(ft_guardian.folder);
    return -1;
}

/* A mistyped name would leave the real fast path's files where they are. */
static void check_fast_path(void)
{
    const struct ft_job *job = &ft_guardian.job;
    char missing[PATH_MAX];
    const char *warning;

    if ((job->founder && job->lacks_fast_path) ||
        !ft_settings_missing_fast_path(&job->settings, missing))
        return;
    warning = ft_format("FTSHIM_FAST_PATH: %s does not exist on %s; a file that is not under "
                        "the fast path is saved only where it lies",
                        missing, ft_guardian.host);
    ft_log_info("warning: %s", warning);
    ft_guardian_warn_in_report(warning);
}

int main(void)
{
    static struct ft_welcome welcome;
    char host[FT_HOST_SIZE];
    struct ft_job *job = &ft_guardian.job;

    if (ft_io_read(FT_GUARDIAN_JOB, job, sizeof *job, 0) != sizeof *job) {
        if (fcntl(STDERR_FILENO, F_GETFD) < 0)
            dup2(FT_GUARDIAN_STDERR, STDERR_FILENO);
        ft_log_always(
            "ftshim-guardian is started by the libftshim.so of the same build, not by hand");
        return 2;
    }
    detach();
    mallopt(M_ARENA_MAX, 1);               /* what one thread frees is then there for the next */
    mallopt(M_MMAP_THRESHOLD, 128 * 1024); /* and a long list goes back at once */
    ft_log_level = job->settings.log;
    ft_guardian.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ft_host_name(host);
    ft_guardian.host = ft_text(host);
    ft_guardian.folder = ft_format(FT_FOLDER, FT_FOLDER_OF(job));
    ft_guardian.base = base_report();
    welcome.accepted = job->founder != 0 || found_run(&welcome.error) == 0;
    memcpy(welcome.runs, job->runs, sizeof welcome.runs);
    if (job->founder != 0 && ft_heartbeat_start(&welcome.error) < 0)
        ft_log_info("warning: on %s, %s", ft_guardian.host, welcome.error.text);
    if (welcome.accepted) {
        ft_heartbeat_tell_launcher("started");
        check_fast_path();
        ft_uplink_start(&welcome.hub);
        ft_mirroring_start();
    }
    ft_admission_start(&welcome, ft_heartbeat_disks());
    ft_agent_run();
}
