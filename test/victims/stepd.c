/* stepd PLUGIN HOW: calls the plug-in's hooks as slurmstepd does for a step of one task.
 *
 *     plain       with a descriptor of root's at a high number
 *     contained   task_exit runs in a child that shares only memory, as under contain_spank
 *     no-mounts   it may not join the task's mounts
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <slurm/spank.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *plugin;

spank_err_t spank_get_item(spank_t spank, spank_item_t item, ...)
{
    static char *environment[] = {"PATH=/of/the/user", "HDF5_PLUGIN_PATH=/of/the/user",
                                  "SLURM_JOB_ID=1", NULL};
    static gid_t groups[] = {0};
    va_list arguments;

    (void)spank;
    va_start(arguments, item);
    if (item == S_JOB_ENV) {
        *va_arg(arguments, char ***) = environment;
    } else if (item == S_JOB_SUPPLEMENTARY_GIDS) {
        *va_arg(arguments, gid_t **) = groups;
        *va_arg(arguments, int *) = 1;
    } else {
        *va_arg(arguments, uint32_t *) =
            item == S_JOB_ID ? 4000000 : item == S_JOB_LOCAL_TASK_COUNT;
    }
    va_end(arguments);
    return ESPANK_SUCCESS;
}

int spank_remote(spank_t spank)
{
    return !spank;
}

spank_err_t spank_option_register(spank_t spank, struct spank_option *option)
{
    (void)spank, (void)option;
    return ESPANK_SUCCESS;
}

void slurm_spank_log(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vdprintf(STDOUT_FILENO, format, arguments);
    va_end(arguments);
    dprintf(STDOUT_FILENO, "\n");
}

static int call(void *hook)
{
    return ((int (*)(spank_t, int, char **))dlsym(plugin, hook))(NULL, 1, (char *[]){"default=on"});
}

static void lose_right_to_join_mounts(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct rights[2];

    syscall(SYS_capget, &header, rights);
    rights[0].effective &= ~(1U << CAP_SYS_ADMIN);
    syscall(SYS_capset, &header, rights);
}

int main(int argc, char **argv)
{
    static char stack[1 << 20];
    int own[8];

    if (argc != 3 || !(plugin = dlopen(argv[1], RTLD_LAZY)))
        return 2;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){17000, 17000});
    if (dup2(open("/dev/zero", O_RDONLY), 16999) < 0)
        return 77;
    call("slurm_spank_init");
    call("slurm_spank_init_post_opt");
    call("slurm_spank_task_init_privileged");
    if (strcmp(argv[2], "no-mounts") == 0)
        lose_right_to_join_mounts();
    if (strcmp(argv[2], "contained") == 0)
        waitpid(clone(call, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD,
                      "slurm_spank_task_exit"),
                NULL, 0);
    else
        call("slurm_spank_task_exit");
    for (int i = 0; i < 8; i++)
        own[i] = open("/dev/null", O_RDONLY);
    call("slurm_spank_exit");
    for (int i = 0; i < 8; i++)
        if (fcntl(own[i], F_GETFD) < 0)
            puts("the plug-in has closed a descriptor of slurmstepd's");
    return 0;
}
