// Like rewriter.c, through a C++ stream. An exception in the last step closes the stream.
#include <fstream>
#include <mpi.h>
#include <stdexcept>
#include <unistd.h>
#include <vector>

static void write_checkpoint(long step)
{
    const std::vector<long> values(20000, step);
    std::ofstream file("state", std::ios::binary);

    for (int field = 0; field < 3; field++) {
        if (step == 4 && field == 2)
            throw std::runtime_error("the field is not finite");
        file.write(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(long));
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    try {
        for (long step = 1; step <= 4; step++) {
            usleep(75000);
            write_checkpoint(step);
        }
    } catch (const std::exception &) {
        MPI_Abort(MPI_COMM_WORLD, 42);
    }
}
