/* Laid out like the library of Open MPI 6: it has the calls, and takes the objects from another. */
#include <dlfcn.h>
#include <mpi.h>

int PMPI_Comm_rank(MPI_Comm comm, int *rank)
{
    int (*next)(MPI_Comm, int *) = dlsym(RTLD_NEXT, "PMPI_Comm_rank");

    return next(comm ? comm : MPI_COMM_WORLD, rank);
}
