/* Prints all that a healthy program could notice of the preload. */
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/actor/database.h"

/* Libraries test such a reference to learn what their MPI has. */
#ifdef MPICH
extern int absent_call(void) __asm__("MPIX_Bcast_init") __attribute__((weak));
#else
extern int absent_call(void) __asm__("MPI_Bcast_c") __attribute__((weak));
#endif

static sigjmp_buf recovery;
static volatile sig_atomic_t caught;
static int *volatile nowhere;

static void note(int signal)
{
    caught += signal;
}

static void recover(int signal)
{
    siglongjmp(recovery, signal);
}

static void show_messages(int rank)
{
    int tags[] = {0, 32766, 32767};
    MPI_Status status;
    int waiting;
    int word;

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting, &status);
    printf("a message is waiting: %d\n", waiting);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 3; i++)
        if (rank == 1) {
            MPI_Send(&i, 1, MPI_INT, 0, tags[i], MPI_COMM_WORLD);
        } else {
            MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
            printf("word %d from %d with tag %d\n", word, status.MPI_SOURCE, status.MPI_TAG);
        }
}

static void show_error_handlers(void)
{
    MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_SELF, MPI_COMM_NULL};
    MPI_Errhandler handler;
    MPI_Win window;
    int class;
    void *base;

    MPI_Comm_dup(MPI_COMM_WORLD, &comms[2]);
    for (int i = 0; i < 30; i++) {
        MPI_Comm_get_errhandler(comms[i % 3], &handler);
        printf("%d", handler == MPI_ERRORS_ARE_FATAL);
        MPI_Errhandler_free(&handler);
    }
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_get_errhandler(window, &handler);
    printf(" window: %d\n", handler == MPI_ERRORS_ARE_FATAL);
    MPI_Win_free(&window);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Send(&class, 1, MPI_INT, 999, 0, MPI_COMM_WORLD), &class);
    printf("error class %d\n", class);
#ifndef OPEN_MPI
    MPI_Error_class(MPI_Send(&class, 1, MPI_INT, 999, 0, comms[2]), &class);
    printf("inherited error class %d\n", class);
#endif
    MPI_Comm_free(&comms[2]);
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void show_processes(void)
{
    pthread_t thread;
    void *result;
    int status;

    printf("a child to wait for: %d, %d\n", (int)waitpid(-1, NULL, WNOHANG), caught);
    fflush(stdout);
    if (fork() == 0)
        _exit(7);
    printf("child: %d\n", wait(&status) > 0 ? WEXITSTATUS(status) : -1);
    if (fork() == 0)
        raise(SIGTERM);
    printf("signalled child: %d\n", wait(&status) > 0 ? WTERMSIG(status) : -1);
    printf("system: %d\n", WEXITSTATUS(system("exit 3")));
    pthread_create(&thread, NULL, sleep_for_ever, NULL);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);
}

static void show_signals(void)
{
    struct sigaction action;

    sigaction(SIGTERM, NULL, &action);
    printf("SIGTERM has its default: %d\n", action.sa_handler == SIG_DFL);
    printf("and signal agrees: %d\n", signal(SIGTERM, note) == SIG_DFL);
    caught = 0;
    raise(SIGTERM);
    printf("caught %d\n", caught);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note, .sa_flags = (int)SA_RESETHAND}, NULL);
    raise(SIGINT);
    sigaction(SIGINT, NULL, &action);
    printf("caught %d, and reset: %d\n", caught, action.sa_handler == SIG_DFL);
    signal(SIGSEGV, recover);
    if (sigsetjmp(recovery, 1) == 0)
        *nowhere = 1;
    printf("recovered; errno of a bad write: %d\n", write(-1, "x", 1) < 0 ? errno : 0);
}

int main(int argc, char **argv)
{
    struct database database = {.options = {.superblock = 3, .width = 100}};
    int level;
    int rank;

    signal(SIGCHLD, note);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank != 0 && !freopen("/dev/null", "w", stdout))
        return 1;
    MPI_Query_thread(&level);
    printf("thread level %d; extension: %d\n", level, absent_call != NULL);
    if (rank == 0) {
        database_create(&database, argv[1]);
        database_step(&database);
    }
    show_messages(rank);
    show_error_handlers();
    show_processes();
    show_signals();
    if (rank == 0)
        database_close(&database);
    MPI_Finalize();
    return 0;
}
