/* costs WORK SIZE: one kind of writing, in the current folder. Prints its seconds, and the bytes
 * that its ranks wrote. With parallel HDF5, its files are opened through MPI-IO. */
#include <fcntl.h>
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROW = 1 << 17, ROUNDS = 3 }; /* a row is a megabyte */

static double row[ROW];
static hid_t access_list = H5P_DEFAULT, transfer = H5P_DEFAULT;
static int rank, ranks;
static double began;
static long written_before;

static long written(void)
{
    FILE *stream = fopen("/proc/self/io", "r");
    long bytes = 0;

    if (fscanf(stream, "rchar: %*d wchar: %ld", &bytes) != 1)
        exit(90);
    fclose(stream);
    return bytes;
}

static void begin(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    written_before = written();
    began = MPI_Wtime();
}

static const char *named(const char *format, long number)
{
    static char names[2][64];
    static int turn;

    turn = !turn;
    snprintf(names[turn], sizeof names[turn], format, number);
    return names[turn];
}

static hid_t create(const char *name)
{
    return H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access_list);
}

static hid_t add_dataset(hid_t file, const char *name, hsize_t length)
{
    hid_t space = H5Screate_simple(1, &length, NULL);
    hid_t set =
        H5Dcreate2(file, name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);

    H5Sclose(space);
    return set;
}

static void put(hid_t set, hsize_t start, hsize_t count)
{
    hid_t memory = H5Screate_simple(1, &count, NULL);
    hid_t space = H5Dget_space(set);

    row[0]++;
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &count, NULL);
    if (H5Dwrite(set, H5T_NATIVE_DOUBLE, memory, space, transfer, row) < 0)
        exit(90);
    H5Sclose(space);
    H5Sclose(memory);
}

static void put_rows(hid_t set, long rows)
{
    for (long i = rank; i < rows; i += ranks)
        put(set, i * ROW, ROW);
}

static void put_small(hid_t file, const char *name, hsize_t length)
{
    hid_t set = add_dataset(file, name, length);

    put(set, 0, length);
    H5Dclose(set);
}

static void overwrite(long rows)
{
    hid_t file = create("case.h5");
    hid_t set = add_dataset(file, "u", rows * ROW);

    for (int round = 0; round <= ROUNDS; round++) {
        if (round == 1)
            begin();
        put_rows(set, rows);
        H5Fflush(file, H5F_SCOPE_LOCAL);
    }
}

static void append(long steps)
{
    hid_t file = create("case.h5");

    begin();
    for (long step = 0; step < steps; step++) {
        put_small(file, named("step%ld", step), ROW);
        H5Fflush(file, H5F_SCOPE_LOCAL);
    }
}

static void recreate_with(long rows, long filled)
{
    for (int round = 0; round <= ROUNDS; round++) {
        hid_t file, set;

        if (round == 1)
            begin();
        file = create("case.h5");
        set = add_dataset(file, "u", rows * ROW);
        put_rows(set, filled);
        H5Dclose(set);
        H5Fclose(file);
    }
}

static void recreate(long rows)
{
    recreate_with(rows, rows);
}

static void sparse(long rows)
{
    recreate_with(rows, 2 * ranks);
}

static void prefilled(long rows)
{
    hid_t file = create("case.h5");
    hid_t set = add_dataset(file, "u", rows * ROW);

    put(set, (rows - 1 - rank) * ROW, 1);
    H5Fflush(file, H5F_SCOPE_LOCAL);
    begin();
    put_rows(set, rows - ranks);
}

static void datasets(long count)
{
    hid_t file = create("case.h5");

    begin();
    for (long i = 0; i < count; i++)
        put_small(file, named("set%ld", i), 8);
    H5Fclose(file);
}

static void reopen(long count)
{
    H5Fclose(create("case.h5"));
    begin();
    for (long i = 0; i < count; i++) {
        hid_t file = H5Fopen("case.h5", H5F_ACC_RDWR, access_list);

        put_small(file, named("set%ld", i), 8);
        H5Fclose(file);
    }
}

static void files(long count)
{
    begin();
    for (long i = 0; i < count; i++) {
        hid_t file = create(named("case%ld.h5", i));

        put_small(file, "u", 8192);
        H5Fclose(file);
    }
}

static void renames(long count)
{
    begin();
    for (long i = 0; i < count; i++) {
        mkdir("draft", 0777);
        H5Fclose(create("draft/case.h5"));
        rename("draft", named("step%ld", i));
    }
}

/* The best of several turns, since the ranks meet about a flush now and then. */
static void many_open(long count)
{
    double best = 1e9;

    for (long i = 0; i < count; i++)
        create(named("case%ld.h5", i));
    for (int turn = 0; turn < 20; turn++) {
        double start = MPI_Wtime();

        for (int i = 0; i < 4096; i++)
            MPI_Allreduce(MPI_IN_PLACE, row, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        best = MPI_Wtime() - start < best ? MPI_Wtime() - start : best;
    }
    begin();
    began -= best;
}

/* Stands for the minutes of computing between two checkpoints, and is not timed. By the next, the
 * kernel has written the last one out. And a virtual machine's host takes back pages that stay
 * free, whose first use then costs several times as much as a write. */
static void compute(size_t bytes)
{
    double start = MPI_Wtime();

    sync();
    munmap(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
                0),
           bytes);
    began += MPI_Wtime() - start;
}

/* A checkpoint in no format, which is deleted first, renamed aside, numbered, or replaces nothing.
 */
static void checkpoints(long rows, char habit)
{
    for (int round = 0; round <= ROUNDS; round++) {
        int fd;

        if (round == 1)
            begin();
        compute(2 * rows * sizeof row);
        if (habit == 'd')
            unlink("state");
        if (habit == 'a')
            rename("state", "state.bak");
        fd = open(habit == 'd' || habit == 'a' ? "state" : named("state.%ld", round),
                  O_WRONLY | O_CREAT | O_TRUNC, 0666);
        for (long i = 0; i < (habit == 'p' ? 16 * rows : rows); i++)
            if (write(fd, row, habit == 'p' ? sizeof row / 16 : sizeof row) < 0)
                exit(90);
        close(fd);
        if (habit == 'n')
            unlink(named("state.%ld", round - 1));
    }
}

/* clang-format off */
#define WORKS(X) X(overwrite) X(append) X(recreate) X(sparse) X(prefilled) X(datasets) X(reopen) X(files) \
    X(renames) X(many_open)
#define RUN_IF_NAMED(function) if (strcmp(argv[1], #function) == 0) function(atol(argv[2]));
/* clang-format on */

int main(int argc, char **argv)
{
    long bytes;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < ROW; i++)
        row[i] = i + 1;
#ifdef H5_HAVE_PARALLEL
    access_list = H5Pcreate(H5P_FILE_ACCESS);
    transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_fapl_mpio(access_list, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
#endif
    WORKS(RUN_IF_NAMED)
    if (strncmp(argv[1], "raw-", 4) == 0)
        checkpoints(atol(argv[2]), argv[1][4]);
    bytes = written() - written_before;
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.6f %ld\n", MPI_Wtime() - began, bytes);
    H5close();
    return MPI_Finalize();
}
