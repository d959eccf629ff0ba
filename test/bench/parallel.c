/* parallel HOW PATH STEPS: at each step, each rank computes 1 MB and writes it collectively, to a
 * new row (append) or over the only one, with a flush (overwrite). It writes one such file for each
 * byte in the pipes PATH.RANK, and sleeps between them. Rank 0 prints the seconds of each. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 1 << 17 };

static double values[BLOCK];

static double time_steps(const char *path, hsize_t steps, int appends)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    hsize_t count = BLOCK, unlimited = H5S_UNLIMITED, row;
    hid_t memory = H5Screate_simple(1, &count, NULL);
    hid_t file, dataset;
    int rank, ranks;
    double seconds;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    row = count * ranks;
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
    H5Pset_chunk(layout, 1, &row);
    H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER);
    file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    dataset = H5Dcreate2(file, "values", H5T_NATIVE_DOUBLE, H5Screate_simple(1, &row, &unlimited),
                         H5P_DEFAULT, layout, H5P_DEFAULT);
    H5Fflush(file, H5F_SCOPE_LOCAL);
    seconds = -MPI_Wtime();
    for (hsize_t step = 1; step <= steps; step++) {
        hsize_t start = (appends ? step * row : 0) + rank * count;
        hid_t space;

        for (int i = 0; i < BLOCK; i++)
            values[i] = (double)(step + i);
        if (appends)
            H5Dset_extent(dataset, &(hsize_t){(step + 1) * row});
        space = H5Dget_space(dataset);
        H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &count, NULL);
        if (H5Dwrite(dataset, H5T_NATIVE_DOUBLE, memory, space, transfer, values) < 0)
            exit(90);
        H5Sclose(space);
        if (!appends)
            H5Fflush(file, H5F_SCOPE_LOCAL);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    seconds += MPI_Wtime();
    H5Dclose(dataset);
    H5Fclose(file);
    if (rank == 0)
        unlink(path);
    MPI_Barrier(MPI_COMM_WORLD);
    return seconds;
}

int main(int argc, char **argv)
{
    char name[4096];
    FILE *turns;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(name, sizeof name, "%s.%d", argv[2], rank);
    for (turns = fopen(name, "r"); getc(turns) != EOF; fflush(stdout)) {
        double seconds =
            time_steps(argv[2], strtol(argv[3], NULL, 10), strcmp(argv[1], "append") == 0);

        if (rank == 0)
            printf("%.6f\n", seconds);
    }
    return MPI_Finalize();
}
