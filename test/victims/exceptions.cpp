// An error handler throws through an MPI call. The program then works in HDF5 for a while, during
// which a shim that still thought it inside MPI would flush under its feet.
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

extern "C" void bridge_work(const char *path, int steps);

static void throw_error(MPI_Comm *, int *, ...)
{
    throw std::runtime_error("thrown through MPI");
}

int main(int argc, char **argv)
{
    MPI_Errhandler handler;

    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&argc, 1, MPI_INT, 999, 0, MPI_COMM_WORLD);
    } catch (const std::runtime_error &error) {
        std::puts(error.what());
    }
    bridge_work(argv[1], 3000);
    MPI_Finalize();
}
