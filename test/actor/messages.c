/* Verbs that call MPI. A peer of -1 is MPI_ANY_SOURCE. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "test/actor/actor.h"

enum { TAG = 99, LARGE = 1 << 26 };

static MPI_Comm chosen = MPI_COMM_WORLD;
static int word;

static int peer(const char *text)
{
    return number(text) < 0 ? MPI_ANY_SOURCE : (int)number(text);
}

VERB(barrier)
{
    MPI_Barrier(chosen);
}

VERB(allreduce)
{
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, chosen);
}

VERB(ibarrier)
{
    MPI_Request request;

    MPI_Ibarrier(chosen, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

VERB(lone_collectives)
{
    for (;; usleep(1000))
        MPI_Barrier(MPI_COMM_SELF);
}

/* All ranks go on meeting until rank 0 sees the file. */
VERB(meet_until)
{
    for (int seen = false; !seen; usleep(1000)) {
        seen = actor_rank == 0 && access(arguments[0], F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_INT, MPI_MAX, chosen);
    }
}

/* Later verbs use a communicator of the ranks below, or not below, this one. */
VERB(split)
{
    MPI_Comm_split(MPI_COMM_WORLD, actor_rank < number(arguments[0]), 0, &chosen);
}

VERB(send_word)
{
    MPI_Send(&word, 1, MPI_INT, peer(arguments[0]), TAG, chosen);
}

VERB(send_waiting)
{
    MPI_Ssend(&word, 1, MPI_INT, peer(arguments[0]), TAG, chosen);
}

/* flood PEER COUNT: words that nobody receives. */
VERB(flood)
{
    for (long i = 0; i < number(arguments[1]); i++) {
        MPI_Request request;

        MPI_Isend(&word, 1, MPI_INT, peer(arguments[0]), TAG + 1, chosen, &request);
        MPI_Request_free(&request);
    }
}

/* From rank 0, which therefore need not wait. */
VERB(broadcast)
{
    MPI_Bcast(&word, 1, MPI_INT, 0, chosen);
}

VERB(errors_return)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

/* raw-file PATH: a file that is not HDF5 is left open through MPI-IO. */
VERB(raw_file)
{
    MPI_File file;

    MPI_File_open(chosen, arguments[0], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 0, "plain text", 10, MPI_CHAR, MPI_STATUS_IGNORE);
}

VERB(recv_word)
{
    MPI_Recv(&word, 1, MPI_INT, peer(arguments[0]), MPI_ANY_TAG, chosen, MPI_STATUS_IGNORE);
}

VERB(probe)
{
    MPI_Probe(peer(arguments[0]), TAG, chosen, MPI_STATUS_IGNORE);
}

VERB(mprobe)
{
    MPI_Message message;

    MPI_Mprobe(peer(arguments[0]), TAG, chosen, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&word, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void await_two(char **peers, bool any)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int words[2];
    int index;

    for (int i = 0; i < 2; i++)
        MPI_Irecv(&words[i], 1, MPI_INT, peer(peers[i]), TAG, chosen, &requests[i]);
    if (any) {
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        MPI_Cancel(&requests[1 - index]);
    }
    MPI_Waitall(2, requests, statuses);
}

VERB(wait_all)
{
    await_two(arguments, false);
}

VERB(wait_any)
{
    await_two(arguments, true);
}

VERB(persistent_recv)
{
    MPI_Request request;

    MPI_Recv_init(&word, 1, MPI_INT, peer(arguments[0]), TAG, chosen, &request);
    for (long i = 0; i < number(arguments[1]); i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

/* Buffered, so that the sender can go on to MPI_Finalize with it still to deliver. */
VERB(send_large)
{
    static char buffer[LARGE + MPI_BSEND_OVERHEAD];
    static char message[LARGE];

    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Bsend(message, LARGE, MPI_BYTE, peer(arguments[0]), TAG, chosen);
}

/* recv-large PEER OTHER: one wait for the large message and for a word from OTHER. */
VERB(recv_large)
{
    static char message[LARGE];
    MPI_Request requests[2];
    MPI_Status statuses[2];

    MPI_Irecv(message, LARGE, MPI_BYTE, peer(arguments[0]), TAG, chosen, &requests[0]);
    MPI_Irecv(&word, 1, MPI_INT, peer(arguments[1]), TAG, chosen, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

static int stall_in_destructor(MPI_Comm comm, int key, void *value, void *state)
{
    char **arguments = value;

    (void)comm, (void)key, (void)state;
    sleep(number(arguments[0]));
    if (number(arguments[1]) >= 0)
        send_word(arguments + 1);
    return MPI_SUCCESS;
}

/* destructor SECONDS PEER: MPI_Finalize will sleep, and then send to PEER unless that is -1. */
VERB(destructor)
{
    int key;

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stall_in_destructor, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, arguments);
}

/* Over TCP, MPICH 4.0 stops answering disconnections once its own are answered, so MPI_Finalize can
 * hang. It does not if each rank has sent to every other, and all have left their last call. */
VERB(take_leave)
{
    int ranks;

    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int step = 1; step < ranks; step++)
        MPI_Sendrecv_replace(&word, 1, MPI_INT, (actor_rank + step) % ranks, TAG,
                             (actor_rank + ranks - step) % ranks, TAG, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    usleep(300000);
}

VERB(finalize)
{
    MPI_Finalize();
}

VERB(abort_job)
{
    MPI_Abort(MPI_COMM_WORLD, (int)number(arguments[0]));
}

VERB(abort_self)
{
    MPI_Abort(MPI_COMM_SELF, (int)number(arguments[0]));
}

VERB(mpi_error)
{
    MPI_Send(&word, 1, MPI_INT, 9999, TAG, chosen);
}

VERB(window_error)
{
    MPI_Win window;
    void *base;

    MPI_Win_allocate(sizeof word, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &window);
    MPI_Put(&word, 1, MPI_INT, 9999, 0, 1, MPI_INT, window);
}

static void spawn_actor(char **script)
{
    char program[4096] = "";
    MPI_Comm children;

    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0 &&
        MPI_Comm_spawn(program, script, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                       MPI_ERRCODES_IGNORE) == 0)
        MPI_Comm_disconnect(&children);
}

/* spawn FILE: starts another actor, which writes FILE. */
VERB(spawn)
{
    spawn_actor(
        (char *[]){"0:", "create", arguments[0], "steps", "2", "close", "disconnect", NULL});
}

VERB(spawn_crasher)
{
    spawn_actor((char *[]){"0:", "create", arguments[0], "steps", "2", "segv", NULL});
}

VERB(disconnect)
{
    MPI_Comm parent;

    MPI_Comm_get_parent(&parent);
    MPI_Comm_disconnect(&parent);
}

const struct verb message_verbs[] = {
    {"barrier", 0, barrier},
    {"allreduce", 0, allreduce},
    {"ibarrier", 0, ibarrier},
    {"lone-collectives", 0, lone_collectives},
    {"meet-until", 1, meet_until},
    {"split", 1, split},
    {"send", 1, send_word},
    {"send-waiting", 1, send_waiting},
    {"flood", 2, flood},
    {"broadcast", 0, broadcast},
    {"errors-return", 0, errors_return},
    {"raw-file", 1, raw_file},
    {"recv", 1, recv_word},
    {"probe", 1, probe},
    {"mprobe", 1, mprobe},
    {"wait-all", 2, wait_all},
    {"wait-any", 2, wait_any},
    {"persistent-recv", 2, persistent_recv},
    {"send-large", 1, send_large},
    {"recv-large", 2, recv_large},
    {"destructor", 2, destructor},
    {"take-leave", 0, take_leave},
    {"finalize", 0, finalize},
    {"abort", 1, abort_job},
    {"abort-self", 1, abort_self},
    {"mpi-error", 0, mpi_error},
    {"window-error", 0, window_error},
    {"spawn", 1, spawn},
    {"spawn-crasher", 1, spawn_crasher},
    {"disconnect", 0, disconnect},
    {0},
};
