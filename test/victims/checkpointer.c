/* checkpointer VERB...: a plain program whose checkpoint is two datasets, u and v. It uses so
 * little of HDF5 that a static link leaves much of that out.
 *
 *     create PATH, open PATH, flush, close
 *     u VALUE, v VALUE      fills that dataset
 *     shut                  closes the file and not the datasets
 *     abort, kill           on this rank; `worker-aborts` has rank 1 do it
 *     catch                 goes on after SIGTERM, which it tells of with a file `caught`
 *     short-write PATH      writes across the limit on a file's size
 *     vain-write PATH       writes to a disk that is full
 *     idle                  says so on standard output, and waits for ever
 *
 * Only rank 0 obeys the others. */
#include <fcntl.h>
#include <hdf5.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { VALUES = 40000 };

static hid_t file, datasets[2];

static void begin(const char *path, bool is_new)
{
    hid_t space = H5Screate_simple(1, &(hsize_t){VALUES}, NULL);

    file = is_new ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)
                  : H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "v" : "u";

        datasets[i] = is_new ? H5Dcreate2(file, name, H5T_NATIVE_INT, space, H5P_DEFAULT,
                                          H5P_DEFAULT, H5P_DEFAULT)
                             : H5Dopen2(file, name, H5P_DEFAULT);
        if (datasets[i] < 0)
            exit(90);
    }
}

static void fill(hid_t dataset, const char *value)
{
    static int values[VALUES];

    values[0] = (int)strtol(value, NULL, 10);
    for (int i = 1; i < VALUES; i++)
        values[i] = values[0];
    if (H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
        exit(91);
}

static void note_signal(int number)
{
    (void)number;
    close(creat("caught", 0600));
}

static void write_short(const char *path)
{
    int fd = creat(path, 0600);
    struct rlimit limit;

    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 24, limit.rlim_max});
    if (pwrite(fd, "0123456789", 10, (1 << 24) - 4) != 4)
        exit(92);
}

/* Returns how many words it took. */
static int obey(char **words)
{
    const char *verb = words[0];

    if (strcmp(verb, "create") == 0 || strcmp(verb, "open") == 0) {
        begin(words[1], verb[0] == 'c');
        return 2;
    }
    if (strcmp(verb, "u") == 0 || strcmp(verb, "v") == 0) {
        fill(datasets[verb[0] == 'v'], words[1]);
        return 2;
    }
    if (strcmp(verb, "short-write") == 0) {
        write_short(words[1]);
        return 2;
    }
    if (strcmp(verb, "vain-write") == 0) {
        if (write(creat(words[1], 0600), "text", 4) >= 0)
            exit(93);
        return 2;
    }
    if (strcmp(verb, "close") == 0) {
        H5Dclose(datasets[0]);
        H5Dclose(datasets[1]);
    }
    if (strcmp(verb, "close") == 0 || strcmp(verb, "shut") == 0)
        H5Fclose(file);
    else if (strcmp(verb, "flush") == 0)
        H5Fflush(file, H5F_SCOPE_LOCAL);
    else if (strcmp(verb, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 42);
    else if (strcmp(verb, "kill") == 0)
        raise(SIGKILL);
    else if (strcmp(verb, "catch") == 0)
        signal(SIGTERM, note_signal);
    else if (strcmp(verb, "worker-aborts") == 0)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else if (strcmp(verb, "idle") == 0 && puts("idle") >= 0 && fflush(stdout) == 0)
        while (pause())
            continue;
    return 1;
}

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1 && strcmp(argv[argc - 1], "worker-aborts") == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Abort(MPI_COMM_WORLD, 42);
    }
    for (int i = 1; rank == 0 && i < argc;)
        i += obey(argv + i);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
