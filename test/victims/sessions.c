/* sessions FILE HOW: uses MPI without MPI_Init. Rank 0 writes five steps, and then rank 1 does HOW.
 */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "test/actor/database.h"

static MPI_Session session;
static int rank;

static MPI_Comm join(const char *set, const char *tag)
{
    MPI_Group group;
    MPI_Comm comm;

    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

/* The two ranks come to their two communicators in opposite orders. */
static void *join_late(void *tag)
{
    MPI_Comm comm;

    usleep(*(char *)tag - '0' == rank ? 0 : 50000);
    comm = join("mpi://WORLD", tag);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    return NULL;
}

static void begin(void)
{
    MPI_Group group;
    MPI_Info info;

    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Group_rank(group, &rank);
    MPI_Group_free(&group);
}

int main(int argc, char **argv)
{
    struct database database = {.options = {.superblock = 3, .width = 100}};
    const char *how = argv[argc - 1];
    pthread_t thread;
    MPI_Comm comm;

    begin();
    if (strcmp(how, "threads") == 0) {
        pthread_create(&thread, NULL, join_late, "0");
        join_late("1");
        pthread_join(thread, NULL);
    }
    comm = join(strcmp(how, "alone") == 0 ? "mpi://SELF" : "mpi://WORLD", "all");
    if (strstr(how, "world"))
        MPI_Init(NULL, NULL);
    if (rank == 0)
        database_create(&database, argv[1]);
    while (rank == 0 && database.step < 5)
        database_step(&database);
    MPI_Barrier(comm);
    if (rank == 1 && strstr(how, "abort"))
        MPI_Abort(comm, 42);
    if (rank == 1 && strstr(how, "mpi-error"))
        MPI_Send(&rank, 1, MPI_INT, 99, 0, comm);
    if (rank == 1 && strstr(how, "signal"))
        raise(SIGSEGV);
    if (rank == 1 && strstr(how, "killed"))
        raise(SIGKILL);
    if (rank == 1 && strstr(how, "exit"))
        exit(0);
    MPI_Barrier(comm);
    if (rank == 0)
        database_close(&database);
    MPI_Comm_free(&comm);
    if (strstr(how, "world"))
        MPI_Finalize();
    return MPI_Session_finalize(&session);
}
