/* two_libraries PLUGIN FILE FILE: writes one file with its own HDF5, and one with the plugin's. */
#include <dlfcn.h>
#include <mpi.h>

void bridge_work(const char *path, int steps);

int main(int argc, char **argv)
{
    void (*plugin_work)(const char *, int);
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    plugin_work = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "bridge_work");
    if (rank == 0) {
        bridge_work(argv[2], 5);
        plugin_work(argv[3], 7);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 42);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
