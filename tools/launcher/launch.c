#include "tools/launcher/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/log.h"
#include "common/path.h"
#include "tools/launcher/lingering.h"
#include "tools/launcher/preload.h"
#include "tools/report/describe.h"
#include "tools/report/folders.h"
#include "tools/report/manifest.h"
#include "tools/report/report.h"
#include "tools/report/story.h"
#include "tools/runs/recovery.h"

static const int forwarded[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM};

static volatile sig_atomic_t child;
static volatile sig_atomic_t stop_signal;
static bool in_launcher;

int ft_launch_stop_signal(void)
{
    return stop_signal;
}

/* The terminal has signalled the command too, and a second SIGINT makes Hydra kill at once. */
static void forward(int signal, siginfo_t *info, void *context)
{
    int saved = errno;

    (void)context;
    if (signal != SIGUSR1 && signal != SIGUSR2 && signal != SIGALRM)
        stop_signal = signal;
    if (child > 0 && info->si_code != SI_KERNEL)
        kill(child, signal);
    errno = saved;
}

/* Without PMI, only the step's variables tell. A step may also be a shell, or a script that
 * launches. */
static bool is_slurm_task(char **words)
{
    const char *step = ft_text(getenv("SLURM_STEP_ID"));
    bool is_numbered_step = *step && !step[strspn(step, "0123456789")] && strlen(step) < 10;
    bool has_no_terminal = getenv("SLURM_PROCID") && !getenv("SLURM_PTY_PORT");
    bool is_one_of_many = strtol(ft_text(getenv("SLURM_STEP_NUM_TASKS")), NULL, 10) > 1;
    bool is_the_task_itself = strtol(ft_text(getenv("SLURM_TASK_PID")), NULL, 10) == getpid();
    bool is_task = is_numbered_step && has_no_terminal && (is_one_of_many || is_the_task_itself);

    for (; *words; words++)
        is_task &= !ft_preload_is_launcher(*words);
    return is_task;
}

int ft_launch_prepare(char **words, bool may_restart, struct ft_error *error)
{
    struct sigaction action = {.sa_sigaction = forward, .sa_flags = SA_SIGINFO | SA_RESTART};

    in_launcher =
        getenv("PMI_RANK") || getenv("PMIX_RANK") || (!may_restart && is_slurm_task(words));
    for (size_t i = 0; i < FT_COUNT(forwarded); i++) {
        struct sigaction old;

        if (sigaction(forwarded[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(forwarded[i], &action, NULL);
    }
    signal(SIGCHLD, SIG_DFL);
    return ft_preload_set(error);
}

static void become(struct ft_texts arguments, pid_t parent, const sigset_t *mask)
{
    char **vector = ft_preload_command(arguments);

    /* A launcher's kill of its task must reach the rank. */
    if (in_launcher && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(1);
    for (size_t i = 0; i < FT_COUNT(forwarded); i++)
        if (signal(forwarded[i], SIG_DFL) == SIG_IGN)
            signal(forwarded[i], SIG_IGN);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(vector[0], vector);
    ft_log_always("cannot run %s: %s", vector[0], strerror(errno));
    _exit(errno == ENOENT ? 127 : 126);
}

static pid_t start_command(struct ft_texts arguments)
{
    const char *channel = getenv("PMI_FD");
    pid_t parent = getpid();

    sigset_t before;
    sigset_t all;
    pid_t started;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    started = child = fork();
    if (started == 0)
        become(arguments, parent, &before);
    if (started < 0)
        ft_log_always("cannot start the command: %s", strerror(errno));
    sigprocmask(SIG_SETMASK, &before, NULL);
    /* The launcher learns of the rank's death when this descriptor closes. */
    if (channel && strtol(channel, NULL, 10) > STDERR_FILENO)
        close((int)strtol(channel, NULL, 10));
    return started;
}

/* Guardians on this host append WORD and FOLDER, each ending in a NUL. Returns whether every run
 * that has started has been rescued. */
static bool read_news(int fd, struct ft_texts *folders)
{
    struct stat status;
    char *text = fstat(fd, &status) == 0 ? calloc(status.st_size + 2, 1) : NULL;
    ssize_t length = text ? ft_io_read(fd, text, status.st_size, 0) : 0;
    size_t rescued = 0;

    for (const char *word = text; word && word < text + length;) {
        const char *folder = word + strlen(word) + 1;

        rescued += strcmp(word, "rescued") == 0;
        ft_texts_add(folders, folder);
        word = folder + strlen(folder) + 1;
    }
    free(text);
    return rescued >= folders->count;
}

static bool has_outlived_ranks(pid_t launcher, int fd)
{
    struct ft_texts folders = {0};
    bool has = false;

    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        flock(fd, LOCK_UN);
        read_news(fd, &folders);
        has = ft_lingering_is_idle(launcher, folders);
    }
    FT_CLEAR(folders);
    return has;
}

/* Any other command may have work of its own after the job. Returns the wait status. */
static int await_command(pid_t command, bool is_launcher, int fd)
{
    struct ft_stopwatch outlived = {0};
    int status = W_EXITCODE(126, 0);
    bool was_told = false;
    sigset_t children;
    sigset_t before;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, &before);
    while (command > 0 && waitpid(command, &status, is_launcher ? WNOHANG : 0) == 0) {
        if (!was_told && !has_outlived_ranks(command, fd))
            outlived = (struct ft_stopwatch){0};
        if (ft_stopwatch_read(&outlived) > FT_WAIT_LAUNCHER + (was_told ? FT_WAIT_KILL : 0)) {
            if (!was_told)
                ft_log_info("the launcher has outlived all its ranks, so it is being ended");
            kill(command, was_told ? SIGKILL : SIGTERM);
            was_told = true;
        }
        sigtimedwait(&children, NULL, &(struct timespec){.tv_sec = 1});
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    child = 0;
    return status;
}

/* Inside a launcher, the other ranks are ended only when this task is, and the guardian only with
 * them. So there it is enough that the rescue is over. */
static bool await_local_guardians(int fd, struct ft_texts *folders, int64_t timeout)
{
    struct ft_stopwatch after_rescue = {0};

    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (read_news(fd, folders) &&
            ft_stopwatch_read(&after_rescue) >
                (in_launcher ? FT_WAIT_TASK_END : FT_WAIT_TEARDOWN(timeout)))
            return false;
        ft_sleep(2 * FT_MILLISECOND);
    }
    read_news(fd, folders);
    return true;
}

/* When rank 0 is on another host, only its report tells that the run is this launch's. */
static void find_remote_runs(const char *work_dir, const char *token, time_t since,
                             struct ft_texts *folders)
{
    struct ft_error ignored;
    struct ft_texts all = {0};
    struct ft_run run;
    char earliest[32];
    struct tm date;

    since -= 3600; /* clocks differ */
    strftime(earliest, sizeof earliest, "%Y%m%d-%H%M%S", gmtime_r(&since, &date));
    ft_folders_of_user(&all, work_dir, geteuid(), &ignored);
    FT_EACH (folder, all)
        if (strcmp(ft_path_base(*folder), earliest) >= 0 &&
            ft_report_load(&run, *folder, &ignored) == 0) {
            if (strcmp(run.launch, token) == 0 && ft_report_check_owner(*folder, &ignored) == 0)
                ft_texts_add(folders, *folder);
            ft_run_free(&run);
        }
    FT_CLEAR(all);
}

static void await_remote_guardians(const char *folder, int64_t timeout)
{
    struct ft_stopwatch idle = {0};

    for (bool alive = true;
         alive && ft_stopwatch_read(&idle) < FT_WAIT_RESCUE(timeout) + FT_WAIT_HEARTBEAT;) {
        struct ft_manifests hosts = ft_manifests_load(folder);

        alive = ft_manifests_any_alive(hosts);
        FT_EACH (host, hosts)
            if (host->alive && host->busy)
                idle = (struct ft_stopwatch){0};
        ft_manifests_free(&hosts);
        if (alive)
            ft_sleep(50 * FT_MILLISECOND);
    }
}

static void tell_again(const struct ft_run *run, const char *folder)
{
    struct ft_texts lines = ft_story_restart(run, folder);

    ft_log_info("%s", ft_describe_cause(run->cause));
    ft_story_log(run, NULL);
    ft_story_log_results(run, folder);
    FT_EACH (line, lines)
        ft_log_info("%s", *line);
}

static void settle(struct ft_launch *launch, const char *folder, bool may_recover, int64_t timeout)
{
    struct ft_error error;
    bool well = true;

    if (may_recover && !in_launcher)
        await_remote_guardians(folder, timeout);
    if (may_recover)
        well = (in_launcher ? ft_recover_host : ft_recover_run)(folder, false);
    if (launch->failed)
        return;
    ft_run_free(&launch->run);
    launch->folder =
        (in_launcher ? ft_report_load_alone : ft_report_load)(&launch->run, folder, &error) == 0
            ? folder
            : NULL;
    launch->failed = launch->folder && (!well || launch->run.outcome == FT_RUN_FAILED);
    if (launch->failed && launch->run.unheard && launch->run.cause && !in_launcher)
        tell_again(&launch->run, folder);
}

static bool skips_any(const struct ft_settings *settings, struct ft_texts arguments)
{
    FT_EACH (word, arguments)
        if (ft_settings_skips(settings, *word))
            return true;
    return false;
}

struct ft_launch ft_launch(struct ft_texts arguments, const struct ft_settings *settings)
{
    const char *directories[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", settings->work_dir};
    struct ft_launch launch = {0};
    struct ft_texts folders = {0};
    time_t started = time(NULL);
    struct ft_error ignored;
    char token[PATH_MAX];
    bool ended = true;
    int fd = -1;

    for (size_t i = 0; fd < 0 && i < FT_COUNT(directories); i++)
        if (directories[i] && directories[i][0] == '/' &&
            ft_path_format(token, &ignored, "%s/.ftshim-launch-%lx-XXXXXX", directories[i],
                           started) == 0)
            fd = mkostemp(token, O_CLOEXEC);
    setenv("FTSHIM_LAUNCH", token, true);
    launch.status = await_command(start_command(arguments), ft_preload_launches(arguments), fd);
    if (fd >= 0) {
        ended = await_local_guardians(fd, &folders, settings->timeout);
        unlink(token);
        close(fd);
    }
    if (!in_launcher)
        find_remote_runs(settings->work_dir, token, started, &folders);
    if (!folders.count && settings->policies.count && !in_launcher &&
        !skips_any(settings, arguments))
        ft_log_info("warning: no protected run was found: the command started no MPI job, or kept "
                    "LD_PRELOAD from its ranks");
    FT_EACH (folder, folders)
        settle(&launch, *folder, ended, settings->timeout);
    FT_CLEAR(folders);
    return launch;
}
