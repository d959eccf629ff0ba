/* Under the preload, on 2 ranks: times each wrapped call against the MPI library's own PMPI_ call,
 * in short turns. Prints NAME, and then the seconds of the bare and the wrapped turn, a line each.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

enum { TURNS = 400, CALLS = 200 };

struct calls {
    __typeof__(MPI_Allreduce) *allreduce;
    __typeof__(MPI_Bcast) *bcast;
    __typeof__(MPI_Barrier) *barrier;
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *recv;
};

static int rank;

static double time_turn(const struct calls *calls, int kind)
{
    double start = MPI_Wtime();
    double value = 1;
    double sum;

    for (int i = 0; i < CALLS; i++) {
        if (kind == 0)
            calls->allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (kind == 1) /* the root takes turns, or it would only run ahead */
            calls->bcast(&value, 1, MPI_DOUBLE, i % 2, MPI_COMM_WORLD);
        if (kind == 2)
            calls->barrier(MPI_COMM_WORLD);
        if (kind == 3 && i % 2 == rank)
            calls->send(&value, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD);
        else if (kind == 3)
            calls->recv(&value, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return (MPI_Wtime() - start) / CALLS;
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"allreduce", "bcast", "barrier", "ping-pong"};
    struct calls calls[2] = {{0}, {MPI_Allreduce, MPI_Bcast, MPI_Barrier, MPI_Send, MPI_Recv}};
    static char output[1 << 20];
    Dl_info library;
    void *mpi;

    MPI_Init(&argc, &argv);
    setvbuf(stdout, output, _IOFBF, sizeof output); /* a write would wake the launcher */
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &library);
    mpi = dlopen(library.dli_fname, RTLD_NOW);
    calls[0] = (struct calls){dlsym(mpi, "PMPI_Allreduce"), dlsym(mpi, "PMPI_Bcast"),
                              dlsym(mpi, "PMPI_Barrier"), dlsym(mpi, "PMPI_Send"),
                              dlsym(mpi, "PMPI_Recv")};
    for (int kind = 0; kind < 4; kind++)
        for (int turn = 0; turn < TURNS; turn++) {
            double seconds[2];

            for (int i = 0; i < 2; i++)
                seconds[(i + turn) % 2] = time_turn(&calls[(i + turn) % 2], kind);
            if (rank == 0)
                fprintf(stdout, "%s %g %g\n", names[kind], seconds[0], seconds[1]);
        }
    return MPI_Finalize();
}
