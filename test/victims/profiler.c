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

/* As an I/O profiler has them. */
int MPI_File_open(MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file)
{
    return PMPI_File_open(comm, name, mode, info, file);
}

int MPI_File_write_at_all(MPI_File file, MPI_Offset offset, const void *buffer, int count,
                          MPI_Datatype type, MPI_Status *status)
{
    return PMPI_File_write_at_all(file, offset, buffer, count, type, status);
}

int MPI_File_sync(MPI_File file)
{
    return PMPI_File_sync(file);
}

int MPI_File_close(MPI_File *file)
{
    return PMPI_File_close(file);
}
