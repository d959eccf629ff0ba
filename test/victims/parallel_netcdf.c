/* Two ranks write three records to a netCDF-4 file, and then one crashes. */
#include <mpi.h>
#include <netcdf.h>
#include <netcdf_par.h>
#include <signal.h>

int main(int argc, char **argv)
{
    int rank, file, rows, dimensions[2];

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (nc_create_par(argv[1], NC_NETCDF4, MPI_COMM_WORLD, MPI_INFO_NULL, &file) ||
        nc_def_dim(file, "step", NC_UNLIMITED, &dimensions[0]) ||
        nc_def_dim(file, "rank", 2, &dimensions[1]) ||
        nc_def_var(file, "rows", NC_INT, 2, dimensions, &rows) || nc_enddef(file) ||
        nc_var_par_access(file, rows, NC_COLLECTIVE))
        return 90;
    for (int step = 0; step < 3; step++)
        if (nc_put_vara_int(file, rows, (size_t[]){step, rank}, (size_t[]){1, 1},
                            &(int){100 * step + 101 + rank}))
            return 90;
    if (rank == 1)
        raise(SIGSEGV);
    MPI_Barrier(MPI_COMM_WORLD);
    return 1;
}
