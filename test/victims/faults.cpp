/* faults-cxx HOW: rank 1 throws or crashes, while rank 0 waits for it. */
#include <iostream>
#include <mpi.h>
#include <stdexcept>
#include <string>

namespace physics
{
struct Mesh {
    int *volatile cells = nullptr;

    __attribute__((noinline)) void update(const std::string &how, int)
    {
        if (how == "throw")
            throw std::range_error("density below zero"); /* the throw */
        std::cerr << "refining cell " << 7 << std::endl;
        *cells = 1; /* the fault */
    }
};
} // namespace physics

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        physics::Mesh().update(argv[1], rank);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
