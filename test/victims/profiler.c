/* Another PMPI tool: it counts barriers. */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Abort(MPI_Comm comm, int code)
{
    FILE *stream = fopen("profile", "w");

    fprintf(stream, "%d barriers\n", barriers);
    fclose(stream);
    return PMPI_Abort(comm, code);
}
