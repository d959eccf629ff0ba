/* columns FILE: the ranks overwrite their columns of one dataset with 1, 2 and so on, and flush
 * each time up to 4. After 5, the last rank is killed. The file never grows, so a host's cache gets
 * no hint that others have written it. */
#include <hdf5.h>
#include <mpi.h>
#include <signal.h>

enum { ROWS = 48, COLUMNS = 300, FLUSHED = 4 };

static int values[ROWS * COLUMNS];

int main(int argc, char **argv)
{
    hid_t access, transfer, file, whole, own, dataset;
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
    file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access);
    whole = H5Screate_simple(2, (hsize_t[]){ROWS, ranks * COLUMNS}, NULL);
    own = H5Screate_simple(1, (hsize_t[]){ROWS * COLUMNS}, NULL);
    dataset = H5Dcreate2(file, "u", H5T_NATIVE_INT, whole, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Sselect_hyperslab(whole, H5S_SELECT_SET, (hsize_t[]){0, rank * COLUMNS}, NULL,
                        (hsize_t[]){ROWS, COLUMNS}, NULL);

    for (int step = 1; step <= FLUSHED + 1; step++) {
        for (int i = 0; i < ROWS * COLUMNS; i++)
            values[i] = step;
        H5Dwrite(dataset, H5T_NATIVE_INT, own, whole, transfer, values);
        if (step <= FLUSHED)
            H5Fflush(file, H5F_SCOPE_LOCAL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ranks - 1)
        raise(SIGKILL);
    return MPI_Barrier(MPI_COMM_WORLD);
}
