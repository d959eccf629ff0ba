/* faults HOW: rank 1 fails in that way, while rank 0 waits for it. */
#include <assert.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int *volatile nowhere;

static inline __attribute__((always_inline)) void set_density(void)
{
    *nowhere = 1; /* the fault */
}

static __attribute__((noinline)) void update_density(void)
{
    set_density(); /* the inlined call */
}

static void abort_job(int signal)
{
    fprintf(stderr, "runtime: caught signal %d\n", signal);
    MPI_Abort(MPI_COMM_WORLD, 59);
}

static void abort_with_info(int signal, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    abort_job(signal);
}

static void abort_process(int signal)
{
    (void)signal;
    abort();
}

static int fail_to_delete(MPI_Comm comm, int key, void *how, void *state)
{
    (void)comm, (void)key, (void)state;
    if (strcmp(how, "crash-in-finalize") == 0)
        update_density();
    return MPI_ERR_OTHER;
}

static void catch_crash(const char *how)
{
    struct sigaction action = {.sa_sigaction = abort_with_info, .sa_flags = SA_SIGINFO};

    if (strcmp(how, "caught-masked") == 0)
        sigfillset(&action.sa_mask);
    if (strcmp(how, "caught-undeferred") == 0)
        action.sa_flags |= SA_NODEFER;
    sigaction(SIGSEGV, &action, NULL);
    if (strcmp(how, "caught") == 0)
        signal(SIGSEGV, abort_job);
    if (strcmp(how, "caught-abort") == 0)
        signal(SIGSEGV, abort_process);
    update_density();
}

static void fail(const char *how)
{
    void *volatile block = malloc(8);
    sigset_t crashes;

    assert(strcmp(how, "assert") != 0); /* the assertion */
    free(block);
    if (strcmp(how, "free") == 0)
        free(block);
    if (strncmp(how, "caught", 6) == 0)
        catch_crash(how);
    if (strcmp(how, "segv") == 0)
        update_density();
    signal(SIGTERM, abort_job);
    if (strcmp(how, "term") == 0)
        raise(SIGTERM);
    for (int i = 0; strcmp(how, "chatter") == 0 && i < 2000; i++)
        fprintf(stderr, "line %d \033[2J\xff\n", i);
    sigemptyset(&crashes);
    sigaddset(&crashes, SIGSEGV);
    sigprocmask(SIG_BLOCK, &crashes, NULL);
    if (!fopen("mesh.dat", "r"))
        perror("mesh.dat");
    if (strcmp(how, "killed") == 0)
        raise(SIGKILL);
    MPI_Abort(MPI_COMM_WORLD, 42); /* the abort */
}

int main(int argc, char **argv)
{
    int rank;
    int key;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, fail_to_delete, &key, NULL);
    if (rank == 1 && strstr(argv[1], "finalize"))
        MPI_Comm_set_attr(MPI_COMM_SELF, key, argv[1]);
    else if (rank == 1)
        fail(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD); /* the wait */
    return MPI_Finalize();
}
