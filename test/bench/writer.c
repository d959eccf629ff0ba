/* writer HOW PATH SIZE: the jobs that bench.py times. Rank 0 prints figures on its standard output.
 *
 *   append, overwrite, recreate   SIZE steps of 16 MB, each flushed; prints the best one's seconds
 *   bytes, objects, files   makes that many, and then the last rank prints the time and aborts
 *   wait, wait-files    makes that many bytes or files, and aborts when its input ends
 *   changes             makes SIZE bytes, and then obeys its input: c changes 1% and flushes,
 *                       r closes, copies and reopens, a aborts
 *   idle                prints the seconds in MPI_Init and MPI_Finalize, and its resident kilobytes
 */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 1 << 17 };

static double values[BLOCK];
static hid_t file, dataset;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void say(double figure)
{
    printf("%.6f\n", figure);
    fflush(stdout);
}

static void create(const char *path, hsize_t blocks)
{
    hsize_t length = blocks * BLOCK;
    hid_t space = H5Screate_simple(1, &length, NULL);

    file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    dataset =
        H5Dcreate2(file, "values", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
}

static void write_block(hid_t target, hsize_t block)
{
    static double step;
    hsize_t count = BLOCK;
    hsize_t start = block * BLOCK;
    hid_t memory = H5Screate_simple(1, &count, NULL);
    hid_t space = H5Dget_space(target);

    step++;
    for (int i = 0; i < BLOCK; i++)
        values[i] = step + i;
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &count, NULL);
    if (H5Dwrite(target, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, values) < 0)
        exit(90);
    H5Sclose(space);
    H5Sclose(memory);
}

static void fill(const char *path, long blocks)
{
    create(path, blocks);
    for (long block = 0; block < blocks; block++)
        write_block(dataset, block);
}

static void time_steps(const char *path, long steps, const char *how)
{
    enum { STEP = 16 * BLOCK };
    static double step_values[STEP];
    hsize_t count = STEP, unlimited = H5S_UNLIMITED;
    hid_t memory = H5Screate_simple(1, &count, NULL);
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    int appends = strcmp(how, "append") == 0, recreates = strcmp(how, "recreate") == 0;
    double best = 1e9;

    memset(step_values, 1, sizeof step_values);
    /* A virtual machine's first touch of a page costs far more than anything measured here. */
    fill(path, 16 * (appends ? steps + 2 : 4));
    H5Dclose(dataset);
    H5Fclose(file);
    unlink(path);
    fill(path, 16);
    H5Pset_chunk(layout, 1, &count);
    if (appends)
        dataset =
            H5Dcreate2(file, "series", H5T_NATIVE_DOUBLE, H5Screate_simple(1, &count, &unlimited),
                       H5P_DEFAULT, layout, H5P_DEFAULT);
    H5Fflush(file, H5F_SCOPE_LOCAL);
    for (long step = 0; step < steps; step++) {
        hsize_t offset = appends ? step * STEP : 0;
        double start = now(), seconds;
        hid_t space;

        if (recreates) {
            H5Dclose(dataset);
            H5Fclose(file);
            create(path, 16);
        }
        if (appends)
            H5Dset_extent(dataset, &(hsize_t){offset + STEP});
        space = H5Dget_space(dataset);
        H5Sselect_hyperslab(space, H5S_SELECT_SET, &offset, NULL, &count, NULL);
        if (H5Dwrite(dataset, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, step_values) < 0)
            exit(90);
        H5Fflush(file, H5F_SCOPE_LOCAL);
        seconds = now() - start;
        if (step > 0 && seconds < best) /* the first replaces nothing that was closed */
            best = seconds;
    }
    say(best);
}

static void make_objects(const char *path, long count)
{
    hid_t scalar = H5Screate(H5S_SCALAR);
    char name[40];

    create(path, 0);
    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "object%ld", i);
        H5Dclose(
            H5Dcreate2(file, name, H5T_NATIVE_INT, scalar, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    }
}

static void make_files(const char *path, long count)
{
    hid_t space = H5Screate_simple(1, &(hsize_t){8192}, NULL);
    char name[4096];

    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, i ? "%s%ld" : "%s", path, i);
        file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
        dataset = H5Dcreate2(file, "values", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT,
                             H5P_DEFAULT);
        if (H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
            exit(90);
        H5Dclose(dataset);
        H5Fclose(file);
    }
}

static void obey_input(const char *path, long blocks)
{
    char command[4200];

    fill(path, blocks);
    H5Fflush(file, H5F_SCOPE_LOCAL);
    snprintf(command, sizeof command, "cp '%s' copy.h5 && sync copy.h5", path);
    say(now());
    for (int order, round = 0; (order = getchar()) != 'a' && order != EOF; round++) {
        double start = now();

        for (long block = round % 100; block < blocks; block += 100)
            write_block(dataset, block);
        if (order == 'r') {
            start = now();
            H5Dclose(dataset);
            H5Fclose(file);
            if (system(command) != 0)
                exit(90);
            file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
            dataset = H5Dopen2(file, "values", H5P_DEFAULT);
        }
        H5Fflush(file, H5F_SCOPE_LOCAL);
        say(order == 'r' ? now() - start : now());
    }
    for (long block = 50; block < blocks; block += 100)
        write_block(dataset, block);
}

static long resident_kilobytes(void)
{
    FILE *stream = fopen("/proc/self/statm", "r");
    char text[200] = "";

    if (!fgets(text, sizeof text, stream))
        exit(90);
    fclose(stream);
    return 4 * strtol(strchr(text, ' '), NULL, 10);
}

int main(int argc, char **argv)
{
    const char *how = argv[1];
    long size = strtol(argv[3], NULL, 10);
    double start = now();
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (strcmp(how, "idle") == 0) {
        long resident = resident_kilobytes();

        MPI_Finalize();
        return rank == 0 && printf("%f %ld\n", now() - start, resident) < 0;
    }
    if (strcmp(how, "append") == 0 || strcmp(how, "overwrite") == 0 ||
        strcmp(how, "recreate") == 0) {
        time_steps(argv[2], size, how);
        return MPI_Finalize();
    }
    if (rank == 0 && (strcmp(how, "bytes") == 0 || strcmp(how, "wait") == 0))
        fill(argv[2], size >> 20);
    else if (rank == 0 && strcmp(how, "changes") == 0)
        obey_input(argv[2], size >> 20);
    else if (rank == 0 && strstr(how, "files"))
        make_files(argv[2], size);
    else if (rank == 0)
        make_objects(argv[2], size);
    if (strcmp(how, "wait") == 0)
        H5Fflush(file, H5F_SCOPE_LOCAL);
    if (strncmp(how, "wait", 4) == 0) {
        say(now());
        getchar();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ranks - 1) {
        say(now() + 0.02); /* early, or Hydra may drop it */
        usleep(20000);
        MPI_Abort(MPI_COMM_WORLD, 42);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return 1;
}
