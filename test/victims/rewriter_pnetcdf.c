/* rewriter-pnetcdf clobber|overwrite: like rewriter.c, through PnetCDF. */
#include <mpi.h>
#include <pnetcdf.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { VALUES = 1000 };

static int create(int ranks)
{
    int file, dimension, variable;

    ncmpi_create(MPI_COMM_WORLD, "state.nc", NC_CLOBBER, MPI_INFO_NULL, &file);
    ncmpi_def_dim(file, "x", ranks * VALUES, &dimension);
    ncmpi_def_var(file, "u", NC_INT, 1, &dimension, &variable);
    ncmpi_def_var(file, "v", NC_INT, 1, &dimension, &variable);
    ncmpi_enddef(file);
    return file;
}

int main(int argc, char **argv)
{
    int rank, ranks, file, values[VALUES];

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int step = 1;; step++) {
        usleep(75000);
        for (int i = 0; i < VALUES; i++)
            values[i] = step;
        if (step == 1 || strcmp(argv[1], "clobber") == 0)
            file = create(ranks);
        else
            ncmpi_open(MPI_COMM_WORLD, "state.nc", NC_WRITE, MPI_INFO_NULL, &file);
        for (int variable = 0; variable < 2; variable++) {
            if (step == 4 && variable == 1 && rank == 1)
                raise(SIGSEGV);
            ncmpi_put_vara_int_all(file, variable, (MPI_Offset[]){rank * VALUES},
                                   (MPI_Offset[]){VALUES}, values);
        }
        ncmpi_close(file);
    }
}
