/* rewriter HABIT INTERFACE ENDING [MILLISECONDS OF START-UP]: writes a checkpoint in the current
 * folder at each of four steps, and fails in the middle of the last. Every value in a checkpoint is
 * its step. The ending "late" is a crash after the last, once a log has been closed. */
#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STEPS = 4, FIELDS = 3, VALUES = 20000, FIELD_BYTES = VALUES * sizeof(long) };

static const char *habit, *interface, *ending;
static int rank, ranks;

static struct file {
    int fd;
    FILE *stream;
    hid_t hdf5;
    MPI_File shared;
} file, fields_files[FIELDS];

static bool is(const char *word, const char *other)
{
    return strcmp(word, other) == 0;
}

static const char *named(const char *format, int number, int other)
{
    static char names[2][100];
    static int turn;

    turn = !turn;
    snprintf(names[turn], sizeof names[turn], format, number, other);
    return names[turn];
}

static void check(bool has_worked)
{
    if (has_worked)
        return;
    perror("rewriter");
    MPI_Abort(MPI_COMM_WORLD, 3);
}

static bool is_hdf5(void)
{
    return is(interface, "hdf5") || is(interface, "parallel-hdf5");
}

static bool writes(void)
{
    return rank == 0 || is(habit, "per-rank") || is(interface, "mpi-io") ||
           is(interface, "parallel-hdf5");
}

static void open_hdf5(const char *name, bool keeps_bytes)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);

#ifdef H5_HAVE_PARALLEL
    if (is(interface, "parallel-hdf5"))
        H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
#endif
    file.hdf5 = keeps_bytes ? H5Fopen(name, H5F_ACC_RDWR, access)
                            : H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5Pclose(access);
}

static void open_file(const char *name, bool keeps_bytes)
{
    if (is(interface, "posix"))
        check((file.fd = open(name, O_WRONLY | O_CREAT | (keeps_bytes ? 0 : O_TRUNC), 0640)) >= 0);
    else if (is(interface, "stdio"))
        check((file.stream = fopen(name, keeps_bytes ? "r+" : "w")));
    else if (is_hdf5())
        open_hdf5(name, keeps_bytes);
    else
        MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                      &file.shared);
    if (is(interface, "mpi-io") && is(habit, "truncate"))
        MPI_File_set_size(file.shared, 0);
}

static void write_dataset(int field, const long *values)
{
    const char *name = named("%d", field, 0);
    hid_t space = H5Screate_simple(1, (hsize_t[]){VALUES}, NULL);
    hid_t set = H5Lexists(file.hdf5, name, H5P_DEFAULT) > 0
                    ? H5Dopen2(file.hdf5, name, H5P_DEFAULT)
                    : H5Dcreate2(file.hdf5, name, H5T_NATIVE_LONG, space, H5P_DEFAULT, H5P_DEFAULT,
                                 H5P_DEFAULT);
    hsize_t share = is(interface, "parallel-hdf5") ? VALUES / ranks : VALUES;

    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){rank * share % VALUES}, NULL, &share,
                        NULL);
    check(H5Dwrite(set, H5T_NATIVE_LONG, space, space, H5P_DEFAULT, values) >= 0);
    H5Dclose(set);
    H5Sclose(space);
}

static void write_field(int field, long step)
{
    static long values[VALUES];

    for (int i = 0; i < VALUES; i++)
        values[i] = step;
    if (is(interface, "posix"))
        check(write(file.fd, values, FIELD_BYTES) == FIELD_BYTES);
    else if (is(interface, "stdio"))
        check(fwrite(values, FIELD_BYTES, 1, file.stream) == 1);
    else if (is_hdf5())
        write_dataset(field, values);
    else
        MPI_File_write_at_all(file.shared,
                              (MPI_Offset)field * FIELD_BYTES + rank * FIELD_BYTES / ranks, values,
                              VALUES / ranks, MPI_LONG, MPI_STATUS_IGNORE);
}

static void close_file(void)
{
    if (is(interface, "posix"))
        check(close(file.fd) == 0);
    else if (is(interface, "stdio"))
        check(fclose(file.stream) == 0);
    else if (is_hdf5())
        check(H5Fclose(file.hdf5) >= 0);
    else
        MPI_File_close(&file.shared);
}

static void go_back(void)
{
    if (is(interface, "posix"))
        lseek(file.fd, 0, SEEK_SET);
    else if (is(interface, "stdio"))
        rewind(file.stream);
}

static void flush_file(void)
{
    if (is(interface, "stdio"))
        fflush(file.stream);
    else if (is_hdf5())
        H5Fflush(file.hdf5, H5F_SCOPE_LOCAL);
}

static void fail(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (is(ending, "none"))
        return;
    if (is(ending, "term"))
        raise(SIGTERM);
    if (rank == ranks - 1 && is(ending, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 42);
    if (rank == ranks - 1 && (is(ending, "crash") || is(ending, "late")))
        raise(SIGSEGV);
    if (rank == 0 && is(ending, "kill"))
        raise(SIGKILL);
    if (rank == 0)
        puts("idle"), fflush(stdout);
    for (;;)
        pause();
}

static void make_way(int step)
{
    if (is(habit, "delete"))
        remove("state");
    else if (is(habit, "aside"))
        rename("state", "state.bak");
    else if (is(habit, "child") && step > 1)
        check(system("mv state state.bak") == 0);
    else if (is(habit, "empty-folder"))
        check(system("rm -rf dump") == 0 && mkdir("dump", 0777) == 0);
    else if (is(habit, "folders"))
        mkdir(named("step%d", step, 0), 0777);
}

/* Whether each field has a file of its own in the current folder. */
static bool is_per_field(void)
{
    return is(habit, "per-field") || is(habit, "overwrite-each") || is(habit, "open-each");
}

static const char *name_of(int step, int field)
{
    if (is(habit, "numbered") || is(habit, "alternating"))
        return named("state.%d", is(habit, "numbered") ? step : step % 2, 0);
    if (is(habit, "per-rank") || is_per_field())
        return named("state.%d", is(habit, "per-rank") ? rank : field, 0);
    if (is(habit, "folders"))
        return named("step%d/%d", step, field);
    if (is(habit, "empty-folder"))
        return named("dump/%d", field, 0);
    return is(habit, "temporary") ? "state.new" : "state";
}

static bool keeps_bytes(int step, int field)
{
    return is(habit, "reopen") ? field > 0 : strstr(habit, "overwrite") && step > 1;
}

/* With a file for each rank, rank 0 completes its own before the job fails. */
static void write_checkpoint(int step)
{
    bool is_in_parts = is_per_field() || is(habit, "folders") || is(habit, "empty-folder");
    bool opens_for_each = is_in_parts || is(habit, "reopen");
    bool stays_open = is(habit, "stay-open") || is(habit, "open-each");
    bool fails = step == STEPS && !is(ending, "full") && !is(ending, "late");

    if (rank == 0)
        make_way(step);
    if (fails && is(habit, "per-rank") && rank > 0)
        fail();
    for (int field = 0; field < FIELDS; field++) {
        if (!is(habit, "per-rank"))
            MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0 && field == 0 && is(habit, "delete-late")) /* while the others open it */
            remove("state");
        if (is_in_parts)
            file = fields_files[field];
        if (writes() && (field == 0 || opens_for_each))
            stays_open &&step > 1 ? go_back()
                                  : open_file(name_of(step, field), keeps_bytes(step, field));
        if (writes())
            write_field(is_in_parts ? 0 : field, step);
        while (writes() && step == STEPS && is(ending, "full"))
            write_field(field, step);
        if (writes() && (field == FIELDS - 1 || opens_for_each))
            stays_open ? flush_file() : close_file();
        fields_files[field] = file;
        if (fails && field == 1 && !is(habit, "per-rank"))
            fail();
    }
    if (fails && is(habit, "per-rank") && rank == 0)
        fail();
    if (rank == 0 && is(habit, "temporary"))
        rename("state.new", "state");
    if (rank == 0 && is(habit, "numbered"))
        remove(name_of(step - 1, 0));
}

/* Takes all the room on the disk but a little. */
static void fill_disk(void)
{
    check(system("env -u LD_PRELOAD sh -c 'cat /dev/zero >../filler; truncate -s -200K ../filler' "
                 "2>/dev/null") == 0);
}

int main(int argc, char **argv)
{
    FILE *log = NULL;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    habit = argv[1], interface = argv[2], ending = argv[3];
    usleep(argc > 4 ? 1000 * atoi(argv[4]) : 0);
    if (rank == 0 && is(ending, "late"))
        log = fopen("log", "w");
    for (int step = 1; step <= STEPS; step++) {
        for (int i = 0; i < 20; i++) {
            usleep(3000);
            MPI_Barrier(MPI_COMM_WORLD);
        }
        if (rank == 0 && step == STEPS && is(ending, "full"))
            fill_disk();
        write_checkpoint(step);
    }
    if (log)
        fwrite(&(long){0}, sizeof(long), 1, log), fclose(log);
    if (is(ending, "late"))
        fail();
    return MPI_Finalize();
}
