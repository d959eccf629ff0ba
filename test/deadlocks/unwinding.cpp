// A destructor closes a parallel file while the other rank goes on.
#include <hdf5.h>
#include <mpi.h>
#include <stdexcept>

struct diverged : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct shared_file {
    hid_t id;
    ~shared_file()
    {
        H5Fclose(id);
    }
};

static void simulate(int rank)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);

    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    shared_file file{H5Fcreate("shared.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access)};
    if (rank == 1)
        throw diverged("density below zero");
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    try {
        simulate(rank);
    } catch (const std::exception &) {
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
