/* Ways in which HDF5 is entered while the main thread is in MPI. */
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <threads.h>
#include <time.h>

#include "test/healthy/healthy.h"

enum { CHUNKS = 60000, BATCH = 200 };

static hid_t file, list;
static hsize_t written;
static _Atomic int finished;

/* No constant of HDF5's is named here, so nothing but these two calls shows that it is used. */
static void write_chunks(hsize_t count)
{
    for (; count && written < CHUNKS; count--, written++) {
        long value = (long)written + 1;

        CHECK(H5Dset_extent(list, &(hsize_t){written + 1}) >= 0);
        CHECK(H5Dwrite_chunk(list, 0, 0, &written, sizeof value, &value) >= 0);
    }
    finished = written == CHUNKS;
}

static void meet_until_finished(void)
{
    for (int over = false; !over;) {
        over = finished;
        if (rank == 1)
            usleep(1000);
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
}

/* Rank 0 calls START, and has its file written by whatever that sets going. */
static void write_beside_mpi(void (*start)(void))
{
    if (rank == 0) {
        file = create_file("list.h5", H5P_DEFAULT);
        list = create_list(file, "list", 1, false);
        start();
    }
    meet_until_finished();
    if (rank == 0) {
        close_both(list, file);
        check_stored("list.h5", "list", CHUNKS);
    }
}

static void *write_all(void *unused)
{
    write_chunks(CHUNKS);
    return unused;
}

static void start_posix(void)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, write_all, NULL) == 0);
}

static int write_all_c11(void *unused)
{
    return write_all(unused) != NULL;
}

static void start_c11(void)
{
    thrd_t thread;

    CHECK(thrd_create(&thread, write_all_c11, NULL) == thrd_success);
}

static void write_all_timed(union sigval unused)
{
    write_all(unused.sival_ptr);
}

static void start_timer(void)
{
    timer_t timer;

    timer_create(
        CLOCK_MONOTONIC,
        &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = write_all_timed},
        &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000000}, NULL);
}

static void write_batch(int signal)
{
    (void)signal;
    if (!finished)
        write_chunks(BATCH);
}

/* The main thread only polls MPI meanwhile, so the handler never finds it in the allocator. */
static void handler_writes(void)
{
    sigset_t signals;

    if (rank == 1) {
        int process;

        MPI_Recv(&process, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int over = false; !over; usleep(2000)) {
            tgkill(process, process, SIGURG);
            MPI_Iprobe(0, 1, MPI_COMM_WORLD, &over, MPI_STATUS_IGNORE);
        }
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    file = create_file("list.h5", H5P_DEFAULT);
    list = create_list(file, "list", 1, false);
    sigemptyset(&signals);
    sigaddset(&signals, SIGURG);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGURG, write_batch);
    MPI_Send(&(int){getpid()}, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    for (int arrived; !finished;)
        MPI_Iprobe(1, 2, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
    close_both(list, file);
    check_stored("list.h5", "list", CHUNKS);
}

static void write_in_reduction(void *from, void *to, int *count, MPI_Datatype *type)
{
    (void)from, (void)to, (void)count, (void)type;
    if (rank == 0)
        write_chunks(10 * BATCH);
}

static void reduce_and_write(void)
{
    MPI_Op op;
    int word = 0;

    MPI_Op_create(write_in_reduction, true, &op);
    for (int over = false; !over;) {
        MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, op, MPI_COMM_WORLD);
        over = finished;
        MPI_Bcast(&over, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_Op_free(&op);
}

static void write_in_region(void)
{
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0)
        meet_until_finished();
    else if (rank == 0)
        write_all(NULL);
}

/* Both ranks call WORK, in the course of which rank 0's file is written. */
static void write_together(void (*work)(void))
{
    if (rank == 1)
        work();
    write_beside_mpi(work);
}

#define PROGRAM(name, how, work)                                                                   \
    static void name(void)                                                                         \
    {                                                                                              \
        how(work);                                                                                 \
    }

PROGRAM(posix_thread, write_beside_mpi, start_posix)
PROGRAM(c11_thread, write_beside_mpi, start_c11)
PROGRAM(timer_thread, write_beside_mpi, start_timer)
PROGRAM(openmp_thread, write_together, write_in_region)
PROGRAM(reduction_writes, write_together, reduce_and_write)

#ifdef H5_HAVE_THREADSAFE
/* HDF5 refuses to recreate a file that anything still has open. */
static void *recreate(void *unused)
{
    for (int i = 0; i < 300; i++) {
        hid_t own = create_file("list.h5", H5P_DEFAULT);
        hid_t values = create_list(own, "list", 64, false);

        append(values, 100);
        for (double end = now() + 0.003; now() < end;)
            CHECK(H5Iget_ref(own) == 1 && H5Fget_obj_count(own, H5F_OBJ_FILE) == 1);
        close_both(values, own);
    }
    finished = true;
    return unused;
}

static void recreating_thread(void)
{
    pthread_t thread;

    if (rank == 0)
        CHECK(pthread_create(&thread, NULL, recreate, NULL) == 0);
    meet_until_finished();
}
#endif

const struct program thread_programs[] = {
    {"posix-thread", posix_thread, NULL},
    {"c11-thread", c11_thread, NULL},
    {"timer-thread", timer_thread, NULL},
    {"openmp-thread", openmp_thread, NULL},
    {"handler-writes", handler_writes, NULL},
    {"reduction-writes", reduction_writes, NULL},
#ifdef H5_HAVE_THREADSAFE
    {"recreating-thread", recreating_thread, NULL},
#endif
    {0},
};
