/* The Slurm plug-in. It sets the preload, and lets a step's rescue finish before Slurm clears up.
 *
 * slurmstepd reaps a task and calls task_exit; after the last, it kills what is left of the step,
 * and calls exit. A job's private /tmp goes after the exit of its extern step, and before any
 * epilog.
 *
 * Every hook succeeds, whatever happens, so that none fails a job or drains a node. */
#include <fcntl.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <string.h>

#include "common/io.h"
#include "common/kernel.h"
#include "common/layout.h"
#include "common/path.h"
#include "common/settings.h"
#include "common/sys.h"
#include "tools/slurm/finish.h"

/* A job's steps each hold a byte of it, at the job's number, for the extern step to wait on. */
#define STEPS "/run/ftshim-slurm.lock"
#define PRELOAD "LD_PRELOAD"

#pragma GCC visibility push(default)
SPANK_PLUGIN(ftshim, 1)
#pragma GCC visibility pop
#define HOOK(name)                                                                                 \
    __attribute__((visibility("default"))) int slurm_spank_##name(spank_t spank, int count,        \
                                                                  char **arguments)

static struct {
    bool is_on;
    bool is_refused;  /* by the user's option */
    int64_t patience; /* what is left of it; UnkillableStepTimeout is 60 s by default */
    uint32_t exits;
    bool is_finished;
    int steps;
    int passage[2]; /* by which the first task hands over the job's mounts */
} plugin = {.patience = 45 * FT_SECOND, .steps = -1, .passage = {-1, -1}};

static bool take_switch(const char *word)
{
    bool is_on = !word || !*word || strcasecmp(word, "on") == 0 || strcmp(word, "(null)") == 0;

    if (!is_on && strcasecmp(word, "off") != 0)
        return false;
    plugin.is_on = is_on;
    return true;
}

static int take_option(int value, const char *word, int remote)
{
    (void)value;
    plugin.is_refused = word && strcasecmp(word, "off") == 0;
    if (take_switch(word) || remote)
        return 0;
    slurm_error("ftshim: --ftshim takes on or off");
    return -1;
}

HOOK(init)
{
    static struct spank_option option = {
        "ftshim", "on|off", "Save the job's HDF5 files if it fails.", 2, 0, take_option};
    struct ft_error ignored;

    for (int i = 0; i < count; i++)
        if (!(strncasecmp(arguments[i], "default=", 8) == 0 && arguments[i][8] &&
              take_switch(arguments[i] + 8)) &&
            !(strncasecmp(arguments[i], "timeout=", 8) == 0 &&
              ft_parse_time(arguments[i] + 8, &plugin.patience, &ignored) == 0))
            slurm_error("ftshim: plugstack.conf: %s is ignored: it is neither default=on|off nor "
                        "timeout=TIME",
                        arguments[i]);
    spank_option_register(spank, &option);
    return 0;
}

static bool lock_steps(spank_t spank, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_len = 1};
    uint32_t job = 0;

    if (plugin.steps < 0)
        plugin.steps = ft_sys_open(STEPS, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
    spank_get_item(spank, S_JOB_ID, &job);
    lock.l_start = job;
    return plugin.steps < 0 || fcntl(plugin.steps, FT_OFD_SETLK, &lock) == 0;
}

static bool is_extern(spank_t spank)
{
    uint32_t step = 0;

    return spank_get_item(spank, S_JOB_STEPID, &step) == ESPANK_SUCCESS &&
           step == SLURM_EXTERN_CONT;
}

HOOK(init_post_opt)
{
    (void)count, (void)arguments;
    if (spank_remote(spank) != 1 || !plugin.is_on || is_extern(spank))
        return 0;
    lock_steps(spank, F_RDLCK);
    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, plugin.passage);
    return 0;
}

/* A task has joined the job's namespace by now. slurmstepd itself never does. */
HOOK(task_init_privileged)
{
    int task = -1;
    int fd;

    (void)count, (void)arguments;
    if (plugin.passage[1] < 0 || spank_get_item(spank, S_TASK_ID, &task) != ESPANK_SUCCESS ||
        task != 0)
        return 0;
    fd = ft_sys_open("/proc/self/ns/mnt", O_RDONLY, 0);
    ft_io_send(plugin.passage[1], "", 1, fd);
    ft_io_close(&fd);
    return 0;
}

/* A step inherits the batch script's preload, so turning it off must take that out. */
HOOK(task_init)
{
    char library[PATH_MAX];
    char before[4 * PATH_MAX] = "";
    char after[5 * PATH_MAX + 2] = "";
    char item[PATH_MAX];
    struct ft_error error;

    (void)count, (void)arguments;
    if (spank_getenv(spank, PRELOAD, before, sizeof before) == ESPANK_NOSPACE)
        return 0;
    if (ft_layout_find_from_library(library, FT_LIBRARY, FT_GUARDIAN, &error) < 0 ||
        strpbrk(library, ": ")) {
        if (plugin.is_on)
            slurm_error("ftshim: warning: this job is not protected: %s cannot be preloaded",
                        library);
        return 0;
    }
    if (plugin.is_on ? strstr(before, "libftshim.so") != NULL : !plugin.is_refused)
        return 0;
    if (plugin.is_on)
        stpcpy(after, library);
    for (const char *list = before; ft_list_next(&list, ": ", item);)
        if (strcmp(item, library) != 0)
            sprintf(after + strlen(after), "%s%s", *after ? ":" : "", item);
    if (*after)
        spank_setenv(spank, PRELOAD, after, true);
    else
        spank_unsetenv(spank, PRELOAD);
    return 0;
}

/* With contain_spank, a hook runs in a child that shares slurmstepd's memory and not its
 * descriptors. So each takes its own from the passage, and leaves the message there. */
static void finish(spank_t spank)
{
    int64_t start = ft_now();
    int mounts;

    if (!plugin.is_on || plugin.is_finished || plugin.patience <= 0)
        return;
    ft_io_receive(plugin.passage[0], &(char){0}, 1, MSG_PEEK, &mounts);
    plugin.is_finished = ft_finish_rescue(spank, mounts, plugin.patience);
    plugin.patience -= ft_now() - start;
    ft_io_close(&mounts);
}

HOOK(task_exit)
{
    uint32_t tasks = 0;

    (void)count, (void)arguments;
    if (spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks) == ESPANK_SUCCESS &&
        ++plugin.exits == tasks)
        finish(spank);
    return 0;
}

/* A kill of the step may have caught the first attempt too. */
HOOK(exit)
{
    (void)count, (void)arguments;
    if (spank_remote(spank) != 1)
        return 0;
    if (plugin.exits)
        finish(spank);
    for (int64_t end = ft_now() + plugin.patience;
         is_extern(spank) && !lock_steps(spank, F_WRLCK) && ft_now() < end;)
        ft_sleep(20 * FT_MILLISECOND);
    ft_io_close(&plugin.steps);
    ft_io_close(&plugin.passage[0]);
    ft_io_close(&plugin.passage[1]);
    return 0;
}
