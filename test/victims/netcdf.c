/* netcdf FILE FORMAT HOW: rank 0 writes 20 records, and syncs after the 12th. HOW says what else
 * happens. */
#include <mpi.h>
#include <netcdf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *how;
static int file, heat, wind;

static void must(int result)
{
    if (result != NC_NOERR)
        exit(90);
}

static void define(const char *path, char format)
{
    int mode = format == '4'   ? NC_NETCDF4
               : format == '5' ? NC_64BIT_DATA
               : format == '2' ? NC_64BIT_OFFSET
                               : 0;
    int axes[2];

    must(nc_create(path, mode | (strstr(how, "share") ? NC_SHARE : 0), &file));
    must(nc_def_dim(file, "time", NC_UNLIMITED, &axes[0]));
    must(nc_def_dim(file, "place", 3001, &axes[1]));
    must(nc_def_var(file, "heat", NC_INT, 1, axes, &heat));
    must(nc_def_var(file, "wind", NC_SHORT, 2, axes, &wind));
    must(nc_put_att_text(file, wind, "units", 3, "m/s"));
    must(nc_enddef(file));
}

static void write_record(size_t step)
{
    short values[3001];

    for (size_t i = 0; i < 3001; i++)
        values[i] = (short)(i + step);
    must(nc_put_vara_short(file, wind, (size_t[]){step, 0}, (size_t[]){1, 3001}, values));
    must(nc_put_var1_int(file, heat, &step, &(int){(int)(step * step)}));
}

int main(int argc, char **argv)
{
    int rank;
    int reader;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    how = argv[3];
    if (rank == 0 && getenv("FIRST"))
        must(system(getenv("FIRST")));
    if (rank == 0)
        define(argv[1], argv[2][0]);
    for (size_t step = 0; step < (strstr(how, "twelve") ? 12 : 20); step++) {
        if (rank == 0)
            write_record(step);
        if (rank == 0 && step == 11 && !strstr(how, "never"))
            must(nc_sync(file));
        usleep(rank == 1 && strstr(how, "slow") ? 10000 : 0);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0 && strstr(how, "reader")) {
        must(nc_open(argv[1], NC_NOWRITE, &reader));
        must(nc_sync(reader));
    }
    if (rank == 0 && strstr(how, "redefine"))
        must(nc_redef(file));
    usleep(rank == 1 && strstr(how, "slow") ? 500000 : 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && strstr(how, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 42);
    if (rank == 1 && strstr(how, "crash"))
        raise(SIGSEGV);
    if (rank == 0 && strstr(how, "kill"))
        raise(SIGKILL);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        must(nc_close(file));
    return MPI_Finalize();
}
