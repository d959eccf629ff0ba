/* solver [FAST-FOLDER]: a resumable solver that knows nothing of ftshim. It keeps its checkpoint on
 * the fast path, and starts from the one in the current directory if there is one. To have
 * something to recover from, its last rank crashes after every 40 steps. */
#include <hdf5.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEP, SUM };

static hid_t create_checkpoint(const char *folder, long state[2])
{
    hid_t space = H5Screate_simple(1, (hsize_t[]){2}, NULL);
    char path[4096];
    hid_t file;

    if (access("sum.h5", F_OK) == 0) {
        hid_t dataset;

        file = H5Fopen("sum.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
        dataset = H5Dopen2(file, "state", H5P_DEFAULT);
        H5Dread(dataset, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, state);
        H5Dclose(dataset);
        H5Fclose(file);
    }
    printf("starting after step %ld\n", state[STEP]);
    fflush(stdout);
    snprintf(path, sizeof path, "%s/sum.h5", folder);
    file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    return H5Dcreate2(file, "state", H5T_NATIVE_LONG, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
}

int main(int argc, char **argv)
{
    long state[2] = {0, 0};
    hid_t checkpoint = -1;
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0)
        checkpoint = create_checkpoint(argc > 1 ? argv[1] : "/tmp", state);
    MPI_Bcast(state, 2, MPI_LONG, 0, MPI_COMM_WORLD);
    while (state[STEP] < 100) {
        long share = ++state[STEP];

        MPI_Allreduce(MPI_IN_PLACE, &share, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        state[SUM] += share;
        if (rank == 0) {
            H5Dwrite(checkpoint, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, state);
            H5Fflush(checkpoint, H5F_SCOPE_LOCAL);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == ranks - 1 && state[STEP] % 40 == 0)
            raise(SIGKILL);
    }
    if (rank == 0)
        printf("the sum is %ld\n", state[SUM]);
    return MPI_Finalize();
}
