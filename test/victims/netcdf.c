/* netcdf FILE: rank 0 writes five records of netCDF-4 and waits, and rank 1 aborts. */
#include <mpi.h>
#include <netcdf.h>

int main(int argc, char **argv)
{
    int rank, file, time, variable;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0 &&
        (nc_create(argv[1], NC_NETCDF4, &file) || nc_def_dim(file, "time", NC_UNLIMITED, &time) ||
         nc_def_var(file, "heat", NC_INT, 1, &time, &variable) || nc_enddef(file)))
        return 90;
    for (size_t step = 0; rank == 0 && step < 5; step++)
        nc_put_var1_int(file, variable, &step, &(int){(int)(step * step)});
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 42);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
