/* Ways in which a job makes progress while it looks stuck. */
#include <pthread.h>

#include "test/healthy/healthy.h"

static int word;

static void receive_word(void)
{
    MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

#if MPI_VERSION >= 4
static void session(void)
{
    MPI_Session own;
    MPI_Group group;
    MPI_Comm everyone;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &own);
    MPI_Group_from_session_pset(own, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &everyone);
    if (rank == 1) {
        MPI_Finalize();
        keep_writing(PAST_PROOF);
    }
    MPI_Barrier(everyone);
    MPI_Comm_free(&everyone);
    MPI_Group_free(&group);
    if (rank == 0)
        MPI_Finalize();
    MPI_Session_finalize(&own);
}

static void partitioned(void)
{
    enum { PARTS = 100 };
    static int parts[PARTS];
    MPI_Request request;

    if (rank == 1)
        MPI_Psend_init(parts, PARTS, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(parts, PARTS, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    for (int i = 0; rank == 1 && i < PARTS; i++, doze(PAST_TIMEOUT / PARTS)) {
        parts[i] = i;
        MPI_Pready(i, request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK(parts[PARTS - 1] == PARTS - 1);
}
#endif

static int work_then_send(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    keep_writing(PAST_PROOF);
    return MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static int work_only(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    keep_writing(PAST_TIMEOUT);
    return MPI_SUCCESS;
}

static void on_deletion(MPI_Comm comm, MPI_Comm_delete_attr_function *function)
{
    int key;

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, function, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
}

/* As parallel HDF5 closes its files. */
static void slow_destructor(void)
{
    if (rank == 1)
        on_deletion(MPI_COMM_SELF, work_only);
}

/* MPICH runs the destructors of MPI_COMM_WORLD too, after those of MPI_COMM_SELF. */
static void last_destructor(void)
{
    if (rank == 0)
        receive_word();
    else
#ifdef MPICH
        on_deletion(MPI_COMM_WORLD, work_then_send);
#else
        on_deletion(MPI_COMM_SELF, work_then_send);
#endif
}

static void *cancel_later(void *request)
{
    keep_writing(PAST_PROOF);
    MPI_Cancel(request);
    return NULL;
}

static void cancel_multiple(void)
{
    MPI_Request request;
    MPI_Request copy;
    pthread_t thread;

    if (rank == 1)
        return;
    MPI_Irecv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    copy = request;
    pthread_create(&thread, NULL, cancel_later, &copy);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
}

static int wait_in_callback(MPI_Comm comm, int key, void *request, void *state)
{
    (void)comm, (void)key, (void)state;
    return MPI_Wait(request, MPI_STATUS_IGNORE);
}

static int describe_nothing(void *state, MPI_Status *status)
{
    (void)state;
    MPI_Status_set_elements(status, MPI_BYTE, 0);
    return MPI_Status_set_cancelled(status, false);
}

static int do_nothing(void *state)
{
    return state != NULL;
}

static int cancel_nothing(void *state, int complete)
{
    return state && complete;
}

static void *complete_later(void *request)
{
    keep_writing(PAST_PROOF);
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

/* A receive completes inside a callback, and its handle comes back as a generalized request's. */
static void callback_multiple(void)
{
    MPI_Request request;
    MPI_Request copy;
    pthread_t thread;
    MPI_Comm own;
    int key;

    if (rank == 1) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Irecv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_dup(MPI_COMM_SELF, &own);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_in_callback, &key, NULL);
    MPI_Comm_set_attr(own, key, &request);
    MPI_Comm_free(&own);
    MPI_Grequest_start(describe_nothing, do_nothing, cancel_nothing, NULL, &request);
    copy = request;
    pthread_create(&thread, NULL, complete_later, &copy);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
}

enum { TURNS = 100 };

/* Takes turns at one kind of call, with nothing else to show for it. */
static void use_file(void (*turn)(MPI_File file, int number))
{
    MPI_File file;

    CHECK(MPI_File_open(MPI_COMM_WORLD, "turns.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
                        &file) == MPI_SUCCESS);
    for (int i = 0; i < TURNS; i++, doze(PAST_TIMEOUT / TURNS))
        turn(file, i);
    MPI_File_close(&file);
}

static void write_at(MPI_File file, int number)
{
    MPI_File_write_at(file, (2 * number + rank) * (MPI_Offset)sizeof number, &number, 1, MPI_INT,
                      MPI_STATUS_IGNORE);
}

static void write_shared(MPI_File file, int number)
{
    if (rank == 0)
        MPI_File_write_shared(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static void read_on(MPI_File file, int number)
{
    MPI_File_read(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static void use_window(void (*turn)(MPI_Win window))
{
    MPI_Win window;
    int *cell;

    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    *cell = 0;
    word = 1;
    MPI_Win_fence(0, window);
    for (int i = 0; rank == 1 && i < TURNS; i++, doze(PAST_TIMEOUT / TURNS))
        turn(window);
    MPI_Win_fence(0, window);
    if (rank == 0)
        printf("the cell holds %d\n", *cell);
    MPI_Win_free(&window);
}

static void add_to_cell(MPI_Win window)
{
    MPI_Accumulate(&word, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
}

static void read_cell(MPI_Win window)
{
    static int seen[TURNS], turn;

    MPI_Get(&seen[turn++], 1, MPI_INT, 0, 0, 1, MPI_INT, window);
}

#define PROGRAM(name, how, turn)                                                                   \
    static void name(void)                                                                         \
    {                                                                                              \
        how(turn);                                                                                 \
    }

PROGRAM(independent_writes, use_file, write_at)
PROGRAM(shared_writes, use_file, write_shared)
PROGRAM(independent_reads, use_file, read_on)
PROGRAM(remote_sums, use_window, add_to_cell)
PROGRAM(remote_reads, use_window, read_cell)

static void plain_checkpoint(void)
{
    if (rank == 0)
        keep_writing(PAST_TIMEOUT);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Like a pool's second "stop", which no worker reads. Newer MPICHs fail MPI_Finalize for it. */
static void unreceived(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Send(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        doze(0.2);
}

#ifdef OPEN_MPI
/* The children do all the work. MPICH over UCX cannot spawn. */
static void spawned_workers(void)
{
    char program[4096] = "";
    char folder[4096];
    MPI_Comm others;

    MPI_Comm_get_parent(&others);
    if (others == MPI_COMM_NULL) {
        CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0 &&
              getcwd(folder, sizeof folder));
        MPI_Comm_spawn(program, (char *[]){"spawned-workers", folder, NULL}, 1, MPI_INFO_NULL, 0,
                       MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
    } else {
        keep_writing(PAST_TIMEOUT);
    }
    MPI_Barrier(others);
    MPI_Comm_disconnect(&others);
}
#endif

const struct program message_programs[] = {
#if MPI_VERSION >= 4
    {"session", session, NULL},
    {"partitioned", partitioned, NULL},
#endif
#ifdef OPEN_MPI
    {"spawned-workers", spawned_workers, NULL},
#endif
    {"slow-destructor", slow_destructor, NULL},
    {"last-destructor", last_destructor, NULL},
    {"cancel-multiple", cancel_multiple, NULL},
    {"callback-multiple", callback_multiple, NULL},
    {"independent-writes", independent_writes, NULL},
    {"shared-writes", shared_writes, NULL},
    {"independent-reads", independent_reads, NULL},
    {"remote-sums", remote_sums, NULL},
    {"remote-reads", remote_reads, NULL},
    {"plain-checkpoint", plain_checkpoint, NULL},
    {"unreceived", unreceived, NULL},
    {0},
};
