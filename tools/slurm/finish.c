#include "tools/slurm/finish.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base.h"
#include "common/io.h"
#include "common/kernel.h"
#include "common/layout.h"
#include "common/path.h"

struct recovery {
    char command[PATH_MAX];
    uid_t user;
    gid_t group, *groups;
    int group_count;
    char job[40]; /* as a variable */
    int mounts, output;
};

static bool prepare(struct recovery *recovery, spank_t spank)
{
    struct ft_error ignored;
    uint32_t job = 0;

    if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS)
        return false;
    snprintf(recovery->job, sizeof recovery->job, "SLURM_JOB_ID=%u", job);
    return ft_layout_find_from_library(recovery->command, FT_COMMAND, FT_GUARDIAN, &ignored) == 0 &&
           spank_get_item(spank, S_JOB_UID, &recovery->user) == ESPANK_SUCCESS &&
           spank_get_item(spank, S_JOB_GID, &recovery->group) == ESPANK_SUCCESS &&
           spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &recovery->groups,
                          &recovery->group_count) == ESPANK_SUCCESS;
}

/* Closes all but the standard three, with system calls alone. */
static bool close_others(int listing)
{
    _Alignas(struct dirent64) char entries[4096];
    long length;

    while ((length = syscall(SYS_getdents64, listing, entries, sizeof entries)) > 0)
        for (const char *at = entries; at < entries + length;
             at += ((const struct dirent64 *)at)->d_reclen) {
            int fd = (int)strtol(((const struct dirent64 *)at)->d_name, NULL, 10);

            if (fd > STDERR_FILENO && fd != listing)
                close(fd);
        }
    return length == 0;
}

static void give_up(const char *line)
{
    (void)!write(STDERR_FILENO, line, strlen(line));
    _exit(126);
}

/* slurmstepd has threads, so this makes only system calls. Nothing of root's may stay open. The
 * command runs outside the job's control group, so it gets none of the user's variables, which
 * could make it run the user's code. Outside the job's mounts, it would see other files. */
static void become_user(struct recovery *recovery)
{
    char *arguments[] = {recovery->command, "recover", "--local", NULL};
    char *environment[] = {recovery->job, "PATH=/usr/bin:/bin", NULL};
    int listing;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    if (dup2(recovery->output, STDOUT_FILENO) < 0 || dup2(recovery->output, STDERR_FILENO) < 0 ||
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0)
        _exit(126);
    listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (recovery->mounts >= 0 && setns(recovery->mounts, CLONE_NEWNS) < 0)
        give_up(
            "the job's mounts cannot be joined, so nothing was recovered; run `ftshim recover`\n");
    if (close_others(listing) &&
        syscall(SYS_setgroups, recovery->group_count, recovery->groups) == 0 &&
        syscall(SYS_setresgid, recovery->group, recovery->group, recovery->group) == 0 &&
        syscall(SYS_setresuid, recovery->user, recovery->user, recovery->user) == 0 &&
        chdir("/") == 0)
        execve(recovery->command, arguments, environment);
    give_up("cannot start `ftshim recover`\n");
}

static void pass_on(int fd)
{
    char text[4096] = "";
    char line[PATH_MAX];

    ft_io_read(fd, text, sizeof text - 1, 0);
    for (const char *rest = text; ft_list_next(&rest, "\n", line);)
        slurm_spank_log("%s%s", strncmp(line, "ftshim: ", 8) == 0 ? "" : "ftshim: ", line);
}

static bool is_of_step(long pid, spank_t spank)
{
    char path[64], job[40], step[40];
    uint32_t job_id = 0, step_id = 0;
    char *variable = NULL;
    size_t size = 0;
    int found = 0;
    FILE *stream;

    spank_get_item(spank, S_JOB_ID, &job_id);
    spank_get_item(spank, S_JOB_STEPID, &step_id);
    snprintf(job, sizeof job, "SLURM_JOB_ID=%u", job_id);
    snprintf(step, sizeof step, "SLURM_STEP_ID=%u", step_id);
    snprintf(path, sizeof path, "/proc/%ld/environ", pid);
    stream = fopen(path, "re");
    if (!stream)
        return false;
    while (getdelim(&variable, &size, '\0', stream) > 0)
        found += strcmp(variable, job) == 0 ||
                 (step_id != SLURM_BATCH_SCRIPT && strcmp(variable, step) == 0);
    free(variable);
    fclose(stream);
    return found == (step_id == SLURM_BATCH_SCRIPT ? 1 : 2);
}

/* Without control groups, Slurm does not know of a guardian, and would wait for the output that it
 * holds until the node is drained. */
static void end_guardians(spank_t spank, uid_t user)
{
    glob_t programs = {0};

    glob("/proc/[0-9]*/exe", GLOB_NOSORT, NULL, &programs);
    for (size_t i = 0; i < programs.gl_pathc; i++) {
        long pid = strtol(programs.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        char program[PATH_MAX] = "";
        struct stat status;

        if (lstat(programs.gl_pathv[i], &status) == 0 && status.st_uid == user &&
            readlink(programs.gl_pathv[i], program, sizeof program - 1) > 0 &&
            strstr(program, "/ftshim-guardian") && is_of_step(pid, spank))
            kill((pid_t)pid, SIGKILL);
    }
    globfree(&programs);
}

/* One that is stuck in a file system cannot be waited for, even once it has been killed. */
bool ft_finish_rescue(spank_t spank, int mounts, int64_t patience)
{
    struct recovery recovery = {.mounts = mounts, .output = ft_kernel_memory_file("ftshim")};
    int64_t start = ft_now();
    pid_t child = recovery.output >= 0 && prepare(&recovery, spank) ? fork() : -1;
    int status = -1;
    pid_t ended = 0;

    if (child == 0)
        become_user(&recovery);
    while (child > 0 && (ended = waitpid(child, &status, WNOHANG)) == 0 &&
           ft_now() - start < patience)
        ft_sleep((int64_t)ft_min(FT_MILLISECOND + (ft_now() - start) / 10, 50 * FT_MILLISECOND));
    pass_on(recovery.output);
    ft_io_close(&recovery.output);
    if (child > 0 && !ended) {
        kill(-child, SIGKILL);
        end_guardians(spank, recovery.user);
        slurm_spank_log(
            "ftshim: the rescue did not finish within the site's limit; run `ftshim recover`");
    }
    return ended > 0 && WIFEXITED(status);
}
