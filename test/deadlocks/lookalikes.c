/* lookalikes NAME: jobs that stand still for long, and are not to be ended for it, or not at once.
 */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { SLOW = 7 };

static int me, value;

static void receive(int from)
{
    MPI_Recv(&value, 1, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE); /* receive */
}

static void *send_late(void *unused)
{
    sleep(SLOW);
    MPI_Send(&value, 1, MPI_INT, !me, 0, WORLD);
    return unused;
}

static void other_thread_sends(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, send_late, NULL);
    receive(!me);
    pthread_join(thread, NULL);
}

static void add_slowly(void *from, void *to, int *count, MPI_Datatype *type)
{
    (void)from, (void)to, (void)count, (void)type;
    sleep(SLOW);
}

static void slow_collective(void)
{
    MPI_Op op;

    MPI_Op_create(add_slowly, 1, &op);
    MPI_Reduce(&me, &value, 1, MPI_INT, op, 0, WORLD);
    MPI_Barrier(WORLD);
}

/* Each sends more small messages than the other can take in while it is stopped. */
static void buffered_sends(void)
{
    static char message[200];

    if (me == 1)
        printf("%d\n", getpid()), fflush(stdout), raise(SIGSTOP);
    for (int i = 0; i < 20000; i++)
        MPI_Send(message, sizeof message, MPI_CHAR, !me, 0, WORLD);
    for (int i = 0; i < 20000; i++)
        MPI_Recv(message, sizeof message, MPI_CHAR, !me, 0, WORLD, MPI_STATUS_IGNORE);
}

/* The test makes the link slow. Rank 2 waits for what comes of it. */
static void large_message(void)
{
    static char message[8 << 20];
    MPI_Request request;

    if (me == 0)
        MPI_Isend(message, sizeof message, MPI_CHAR, 1, 1, WORLD, &request),
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (me == 1)
        MPI_Recv(message, sizeof message, MPI_CHAR, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

/* The test holds rank 1's message up. Rank 0's first has no receive yet, but has been buffered. */
static void held_up_message(void)
{
    MPI_Request requests[2];

    MPI_Barrier(WORLD);
    fclose(fopen("ready", "w"));
    while (access("go", F_OK) < 0)
        usleep(10000);
    if (me == 0) {
        MPI_Irecv(&value, 1, MPI_INT, 1, 1, WORLD, &requests[0]);
        MPI_Isend(&me, 1, MPI_INT, 1, 2, WORLD, &requests[1]);
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
        fclose(fopen("arrived", "w"));
        MPI_Send(&me, 1, MPI_INT, 1, 0, WORLD);
    } else {
        MPI_Send(&me, 1, MPI_INT, 0, 1, WORLD);
        receive(0);
        MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
    }
}

static void others_work(void)
{
    if (me < 2)
        receive(!me);
    sleep(SLOW);
    puts("the work is done");
    fflush(stdout);
}

static void poll_for(int from)
{
    for (int found = 0; !found; usleep(1000))
        MPI_Iprobe(from, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

static void polls_for_leaver(void)
{
    if (me == 0)
        poll_for(MPI_ANY_SOURCE);
}

static void polls_for_ever(void)
{
    poll_for(!me);
}

static void stuck_outside(void)
{
    if (me == 0)
        receive(1);
    for (;;)
        pause();
}

static void dies(void)
{
    MPI_Barrier(WORLD);
    me == 0 ? receive(1) : (void)raise(SIGKILL);
}

static void handles_errors(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    dies();
}

/* clang-format off */
#define LOOKALIKES(X) X(other_thread_sends) X(slow_collective) X(buffered_sends) X(large_message) \
    X(others_work) X(polls_for_leaver) X(polls_for_ever) X(stuck_outside) X(dies) X(handles_errors) \
    X(held_up_message)
#define RUN_IF_NAMED(function) if (strcmp(argv[1], #function) == 0) function();
/* clang-format on */

int main(int argc, char **argv)
{
    MPI_Init_thread(&argc, &argv,
                    strstr(argv[1], "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &value);
    MPI_Comm_rank(WORLD, &me);
    LOOKALIKES(RUN_IF_NAMED)
    return MPI_Finalize();
}
