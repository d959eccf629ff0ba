/* sparse FILE GIGABYTES: overwrites a value in every 16 MB of a sparse file, twice, with flushes,
 * and prints its peak resident kilobytes. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

int main(int argc, char **argv)
{
    hsize_t length = strtoull(argv[2], NULL, 10) << 27;
    hsize_t one = 1;
    struct rusage usage;
    hid_t file, space, memory, dataset;

    MPI_Init(&argc, &argv);
    file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    space = H5Screate_simple(1, &length, NULL);
    memory = H5Screate_simple(1, &one, NULL);
    dataset =
        H5Dcreate2(file, "values", H5T_NATIVE_LONG, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    for (long pass = 0; pass < 2; pass++) {
        for (hsize_t at = 0; at < length; at += pass ? 1 << 21 : length - 1) {
            H5Sselect_hyperslab(space, H5S_SELECT_SET, &at, NULL, &one, NULL);
            if (H5Dwrite(dataset, H5T_NATIVE_LONG, memory, space, H5P_DEFAULT, &pass) < 0)
                return 90;
        }
        H5Fflush(file, H5F_SCOPE_LOCAL);
    }
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
    return MPI_Finalize();
}
