/* mistakes NAME [SECONDS]: a program with a mistake that leaves it in a deadlock. With SECONDS it
 * is right instead, and the rank that would make the mistake is held up there for that long. */
#include <hdf5.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
enum { LARGE = 1 << 20 };

static int me, ranks, other, value;
static double delay;
static char out[LARGE], in[LARGE];
static MPI_Request requests[4];
static hid_t results;

static bool errs(int rank)
{
    if (me == rank)
        usleep((useconds_t)(delay * 1e6));
    return me == rank && !delay;
}

static void send(int to, int tag, MPI_Comm comm)
{
    MPI_Send(&value, 1, MPI_INT, to, tag, comm);
}

static void receive(int from, int tag, MPI_Comm comm)
{
    MPI_Recv(&value, 1, MPI_INT, from, tag, comm, IGNORE); /* receive */
}

static void reduce_all(MPI_Comm comm)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, comm);
}

static MPI_Comm named(const char *name)
{
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, name);
    return comm;
}

/* Rank 1 is to send, and waits for an answer first if it errs. */
static void answer_rank_0(int tag)
{
    if (me == 1 && errs(1))
        receive(0, 9, WORLD);
    if (me == 1)
        send(0, tag, WORLD);
}

static void both_receive(void)
{
    answer_rank_0(1);
    if (me == 0)
        receive(1, 1, WORLD);
}

static void ring(void)
{
    if (me == 0 && !errs(0))
        send(1, 0, WORLD);
    receive((me + ranks - 1) % ranks, 0, WORLD);
    if (me != 0)
        send((me + 1) % ranks, 0, WORLD);
}

static void swap(int (*sending)(const void *, int, MPI_Datatype, int, int, MPI_Comm), int size)
{
    bool sends_first = me == 0 || errs(1);

    if (sends_first)
        sending(out, size, MPI_CHAR, other, 0, WORLD);
    MPI_Recv(in, size, MPI_CHAR, other, 0, WORLD, IGNORE);
    if (!sends_first)
        sending(out, size, MPI_CHAR, other, 0, WORLD);
}

static void both_send(void)
{
    swap(MPI_Send, LARGE);
}

static void both_ssend(void)
{
    swap(MPI_Ssend, 1);
}

static void wrong_tag(void)
{
    me == 0 ? send(1, errs(0) ? 1 : 2, WORLD) : receive(0, 2, WORLD);
    MPI_Barrier(WORLD);
}

static void wrong_source(void)
{
    if (me == 2)
        send(0, 0, WORLD);
    if (me == 1 && !errs(1))
        send(0, 0, WORLD);
    for (int from = 1; me == 0 && from <= 2; from++)
        receive(from, 0, WORLD);
    MPI_Barrier(WORLD);
}

static void wrong_communicator(void)
{
    MPI_Comm halo = named("halo");

    me == 0 ? send(1, 3, errs(0) ? WORLD : halo) : receive(0, 3, halo);
    MPI_Barrier(WORLD);
}

static void any_source(void)
{
    if (me != 0 && !errs(2))
        send(0, me, WORLD);
    for (int i = 1; me == 0 && i < ranks; i++)
        receive(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
    reduce_all(WORLD);
}

static void probe(void)
{
    answer_rank_0(4);
    if (me == 0 && MPI_Probe(1, MPI_ANY_TAG, WORLD, IGNORE) == 0)
        receive(1, 4, WORLD);
}

static void matched_probe(void)
{
    MPI_Message message;

    answer_rank_0(4);
    if (me == 0 && MPI_Mprobe(MPI_ANY_SOURCE, 4, WORLD, &message, IGNORE) == 0)
        MPI_Mrecv(&value, 1, MPI_INT, &message, IGNORE);
}

static void exchange(void)
{
    MPI_Sendrecv(out, 1, MPI_CHAR, (me + 1) % ranks, errs(1) ? 6 : 5, in, 1, MPI_CHAR,
                 (me + ranks - 1) % ranks, 5, WORLD, IGNORE);
    MPI_Barrier(WORLD);
}

static void wait_all(void)
{
    int count = errs(1) ? 3 : 4;

    for (int i = 0; i < count; i++)
        if (i < 2)
            MPI_Irecv(in + i, 1, MPI_CHAR, other, i, WORLD, &requests[i]);
        else
            MPI_Isend(out, 1, MPI_CHAR, other, i - 2, WORLD, &requests[i]);
    MPI_Waitall(count, requests, (MPI_Status[4]){0});
    reduce_all(WORLD);
}

static void wait_any(void)
{
    if (me != 0 && !errs(me))
        send(0, 0, WORLD);
    requests[0] = MPI_REQUEST_NULL;
    for (int from = 1; me == 0 && from < ranks; from++)
        MPI_Irecv(in + 4 * from, 1, MPI_INT, from, 0, WORLD, &requests[from]);
    for (int i = 1; me == 0 && i < ranks; i++)
        MPI_Waitany(ranks, requests, &value, IGNORE);
    MPI_Barrier(WORLD);
}

static void wait_some(void)
{
    answer_rank_0(0);
    if (me == 0 && MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, requests) == 0)
        MPI_Waitsome(1, requests, &value, (int[1]){0}, (MPI_Status[1]){0});
}

static int post_and_wait(const void *buffer, int count, MPI_Datatype type, int to, int tag,
                         MPI_Comm comm)
{
    (count == LARGE ? MPI_Isend : MPI_Issend)(buffer, count, type, to, tag, comm, requests);
    return MPI_Wait(requests, IGNORE);
}

static void wait_send(void)
{
    swap(post_and_wait, LARGE);
}

static void wait_ssend(void)
{
    swap(post_and_wait, 1);
}

static void persistent(void)
{
    if (me == 0)
        MPI_Recv_init(in, 1, MPI_CHAR, 1, 7, WORLD, requests);
    else
        MPI_Send_init(out, 1, MPI_CHAR, 0, 7, WORLD, requests);
    for (int step = 0; step < 3 && !(step == 2 && errs(1)); step++) {
        MPI_Start(requests);
        MPI_Wait(requests, IGNORE);
    }
    MPI_Request_free(requests);
    MPI_Barrier(WORLD);
}

/* Rank 2's message is for the first receive, but rank 1's comes before it. */
static void race(bool has_second_sender)
{
    if (me == 0) {
        MPI_Irecv(in, 1, MPI_INT, delay ? 2 : MPI_ANY_SOURCE, 0, WORLD, requests);
        receive(1, 0, WORLD);
        MPI_Wait(requests, IGNORE);
    }
    if (me == 1) {
        MPI_Ssend(&value, 1, MPI_INT, 0, 0, WORLD);
        send(2, 1, WORLD);
    }
    if (me == 2) {
        receive(1, 1, WORLD);
        if (!errs(2) || has_second_sender)
            send(0, 0, WORLD);
    }
    MPI_Barrier(WORLD);
}

static void wildcard_takes(void)
{
    race(false);
}

static void wildcard_chooses(void)
{
    race(true);
}

/* Each has had a transfer with the other that it has not waited for yet. */
static void open_transfers(void)
{
    static char halo[1000];

    MPI_Irecv(halo, sizeof halo, MPI_CHAR, other, 1, WORLD, &requests[0]);
    MPI_Isend(out, sizeof halo, MPI_CHAR, other, 1, WORLD, &requests[1]);
    both_send();
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
}

static void extra_send(void)
{
    MPI_Irecv(in, 1, MPI_CHAR, other, 1, WORLD, &requests[0]);
    MPI_Isend(out, 1, MPI_CHAR, other, 1, WORLD, &requests[1]);
    requests[2] = MPI_REQUEST_NULL;
    if (errs(1))
        MPI_Isend(out, LARGE, MPI_CHAR, other, 2, WORLD, &requests[2]);
    MPI_Waitall(3, requests, (MPI_Status[3]){0});
    MPI_Barrier(WORLD);
}

static void like_tags(void)
{
    bool forgets = errs(0);

    for (int tag = 100; me == 0 && tag <= (forgets ? 200 : 300); tag += 100)
        send(1, tag, WORLD);
    for (int tag = 300; me == 1 && tag >= 100; tag -= 100)
        receive(0, tag, WORLD);
    MPI_Barrier(WORLD);
}

/* Rank 1 waits for a message in place of a collective. */
static void skip(void)
{
    if (errs(1))
        receive(0, 9, WORLD);
}

static void skipped_collective(void)
{
    skip();
    reduce_all(WORLD);
}

static void wait_collective(void)
{
    skip();
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, WORLD, requests);
    MPI_Wait(requests, IGNORE);
}

static void make_barrier(void)
{
#if MPI_VERSION >= 4
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, requests);
#else
    extern int MPIX_Barrier_init(MPI_Comm, MPI_Info, MPI_Request *);

    MPIX_Barrier_init(WORLD, MPI_INFO_NULL, requests);
#endif
}

static void use_barrier(void)
{
    MPI_Start(requests);
    MPI_Wait(requests, IGNORE);
    MPI_Request_free(requests);
}

static void persistent_collective(void)
{
    make_barrier();
    skip();
    use_barrier();
}

static void unmade_collective(void)
{
    skip();
    make_barrier();
    use_barrier();
}

static void absent_root(void)
{
    skip();
    MPI_Bcast(&value, 1, MPI_INT, 1, WORLD);
}

static void absent_leaf(void)
{
    skip();
    MPI_Reduce(out, in, 1, MPI_INT, MPI_MAX, 0, WORLD);
    MPI_Barrier(WORLD);
}

static void root_alone(void)
{
    skip();
    MPI_Bcast(out, LARGE, MPI_CHAR, 0, WORLD);
}

static void different_collectives(void)
{
    errs(1) ? (void)MPI_Barrier(WORLD) : reduce_all(WORLD);
}

static void different_roots(void)
{
    MPI_Bcast(out, LARGE, MPI_CHAR, errs(1) ? 1 : 0, WORLD);
    MPI_Barrier(WORLD);
}

static void different_order(void)
{
    MPI_Comm comms[] = {named("rows"), named("columns")};
    bool is_swapped = errs(1);

    reduce_all(comms[is_swapped]);
    reduce_all(comms[!is_swapped]);
}

static void subcommunicator(void)
{
    MPI_Comm half;

    MPI_Comm_split(WORLD, me % 2, -me, &half);
    if (!errs(3))
        reduce_all(half);
    MPI_Barrier(WORLD);
}

static void split(void)
{
    skip();
    MPI_Comm_split(WORLD, 0, 0, &(MPI_Comm){0});
}

static MPI_Win new_window(void)
{
    MPI_Win window;

    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &(void *){0}, &window);
    return window;
}

static void window(void)
{
    skip();
    MPI_Win_free(&(MPI_Win){new_window()});
}

static void fence(void)
{
    MPI_Win shared = new_window();

    MPI_Win_fence(0, shared);
    skip();
    MPI_Win_fence(0, shared);
    MPI_Win_free(&shared);
}

static MPI_File open_file(void)
{
    MPI_File file;

    MPI_File_open(WORLD, "raw.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    return file;
}

static void file_open(void)
{
    skip();
    MPI_File_close(&(MPI_File){open_file()});
}

static void file_write(void)
{
    MPI_File file = open_file();

    skip();
    MPI_File_write_at_all(file, me, out, 1, MPI_CHAR, IGNORE);
    MPI_File_close(&file);
}

static void hdf5_flush(void)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    hid_t file;

    if (me == 0) /* a rank that is stuck inside HDF5 cannot be flushed */
        H5Fflush(results, H5F_SCOPE_LOCAL);
    H5Pset_fapl_mpio(access, WORLD, MPI_INFO_NULL);
    file = H5Fcreate("shared.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    if (!errs(1))
        H5Fflush(file, H5F_SCOPE_LOCAL); /* flush */
    reduce_all(WORLD);
    H5Fclose(file);
}

static void finalize(void)
{
    if (me == 0)
        MPI_Ssend(out, 1, MPI_CHAR, 1, 0, WORLD);
    else if (!errs(1))
        MPI_Recv(in, 1, MPI_CHAR, 0, 0, WORLD, IGNORE);
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

static void funneled(void)
{
    pthread_create(&(pthread_t){0}, NULL, sleep_for_ever, NULL);
    both_receive();
}

static void *call_from_thread(void *unused)
{
    reduce_all(WORLD);
    return unused;
}

static void serialized(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, call_from_thread, NULL);
    pthread_join(thread, NULL);
    funneled();
}

static void multiple(void)
{
    both_receive();
}

/* clang-format off */
#define MISTAKES(X) X(both_receive) X(ring) X(both_send) X(both_ssend) X(wrong_tag) X(wrong_source) \
    X(wrong_communicator) X(any_source) X(probe) X(matched_probe) X(exchange) X(wait_all) X(wait_any) \
    X(wait_some) X(wait_send) X(wait_ssend) X(persistent) X(skipped_collective) X(wait_collective) \
    X(persistent_collective) X(absent_root) X(absent_leaf) X(root_alone) X(different_collectives) \
    X(different_roots) X(different_order) X(subcommunicator) X(split) X(window) X(fence) X(file_open) \
    X(file_write) X(hdf5_flush) X(finalize) X(funneled) X(serialized) X(multiple) \
    X(wildcard_takes) X(wildcard_chooses) X(open_transfers) X(extra_send) X(like_tags) X(unmade_collective)
#define RUN_IF_NAMED(function) if (strcmp(argv[1], #function) == 0) function();
/* clang-format on */

int main(int argc, char **argv)
{
    int level = strcmp(argv[1], "serialized") == 0 ? MPI_THREAD_SERIALIZED : MPI_THREAD_FUNNELED;

    MPI_Init_thread(&argc, &argv, strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : level,
                    &level);
    MPI_Comm_rank(WORLD, &me);
    MPI_Comm_size(WORLD, &ranks);
    other = !me;
    delay = argc > 2 ? atof(argv[2]) : 0;
    if (me == 0) {
        results = H5Fcreate(strcat(strcpy(in, getenv("TMPDIR")), "/case.h5"), H5F_ACC_TRUNC,
                            H5P_DEFAULT, H5P_DEFAULT);
        H5Gclose(H5Gcreate2(results, "result", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    }
    MISTAKES(RUN_IF_NAMED)
    if (me == 0)
        H5Fclose(results);
    return MPI_Finalize();
}
