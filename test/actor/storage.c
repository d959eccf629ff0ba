/* Verbs for the rank's database. A %d in a path is the rank. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/actor/actor.h"
#include "test/actor/database.h"

static struct database database = {.options = {.superblock = 3, .width = 5000}};

static const char *path_of(const char *pattern)
{
    static char path[4096];
    const char *mark = database.options.family ? NULL : strstr(pattern, "%d");

    if (!mark)
        return pattern;
    snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - pattern), pattern, actor_rank, mark + 2);
    return path;
}

VERB(with)
{
    struct database_options *options = &database.options;
    const char *names = arguments[0];

    options->superblock = strstr(names, "v0") ? 0 : strstr(names, "v2") ? 2 : 3;
    options->gzip = strstr(names, "gzip");
    options->user_block = strstr(names, "user-block");
    options->page_buffer = strstr(names, "page-buffer");
    options->swmr = strstr(names, "swmr");
    options->persistent = strstr(names, "persistent");
    options->stdio = strstr(names, "stdio");
    options->core = strstr(names, "core");
    options->family = strstr(names, "family");
    options->mpio = strstr(names, "mpio");
    options->salt = strstr(names, "salt") ? actor_rank : 0;
}

VERB(width)
{
    database.options.width = number(arguments[0]);
}

VERB(create)
{
    database_create(&database, path_of(arguments[0]));
}

VERB(open_file)
{
    database_open(&database, path_of(arguments[0]), true);
    if (database.options.mpio) /* or one rank could write the counter before another has read it */
        MPI_Barrier(MPI_COMM_WORLD);
}

/* As a solver does: copies its checkpoint from the work directory to the fast path, if it has one.
 */
VERB(resume)
{
    char command[9000];

    snprintf(command, sizeof command, "cp '%s' '%s'", arguments[0], arguments[1]);
    if (access(arguments[0], F_OK) == 0 && system(command) == 0)
        database_open(&database, arguments[1], true);
    else
        database_create(&database, arguments[1]);
}

VERB(steps)
{
    for (long i = number(arguments[0]); i > 0; i--)
        database_step(&database);
}

VERB(flush)
{
    if (H5Fflush(database.file, H5F_SCOPE_LOCAL) < 0)
        exit(90);
}

/* flush-by WAY: makes the data durable in one of the other ways that HDF5 has. */
VERB(flush_by)
{
    const char *way = arguments[0];
    char name[4096];
    hid_t other;

    if (strcmp(way, "second-close") == 0) {
        H5Fget_name(database.file, name, sizeof name);
        H5Fclose(H5Fopen(name, H5F_ACC_RDWR, H5P_DEFAULT));
#if H5_VERSION_GE(1, 10, 0)
    } else if (strcmp(way, "datasets") == 0) {
        H5Dflush(database.series);
        H5Dflush(database.state);
        H5Dflush(database.counter);
    } else if (strcmp(way, "object") == 0) {
        H5Oflush(database.counter);
    } else if (strcmp(way, "group") == 0) {
        H5Gflush(H5Gopen2(database.file, "/", H5P_DEFAULT));
#endif
    } else if (strcmp(way, "mount") == 0) {
        hid_t access = H5Pcreate(H5P_FILE_ACCESS);

        H5Pset_fapl_core(access, 4096, false);
        other = H5Fcreate("in-memory", H5F_ACC_EXCL, H5P_DEFAULT, access);
        H5Gcreate2(other, "mount", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        H5Fmount(other, "mount", database.file, H5P_DEFAULT);
        H5Fflush(other, H5F_SCOPE_GLOBAL);
#if H5_VERSION_GE(1, 14, 0)
    } else if (strcmp(way, "async") == 0) {
        H5Fflush_async(database.file, H5F_SCOPE_LOCAL, H5EScreate());
#endif
    } else {
        exit(93);
    }
}

/* Carries on if it fails. */
VERB(sync_file)
{
    int *fd;

    H5Fget_vfd_handle(database.file, H5P_DEFAULT, (void **)&fd);
    fsync(*fd);
}

/* child STEPS: a forked child takes those steps through the inherited handle, and flushes. */
VERB(child)
{
    if (fork() == 0) {
        steps(arguments);
        flush(NULL);
        _exit(0);
    }
    wait(NULL);
}

VERB(idle_child)
{
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
}

VERB(close_file)
{
    database_close(&database);
}

VERB(close_only_file)
{
    H5Fclose(database.file);
}

/* solve LAST MICROSECONDS MARKER: all ranks meet after each step. Rank 0 flushes, and then puts the
 * step in MARKER. */
VERB(solve)
{
    for (long step = 0; step < number(arguments[0]);) {
        if (actor_rank == 0 && database.step < number(arguments[0])) {
            database_step(&database);
            flush(NULL);
            write_marker(arguments[2], database.step);
            usleep(number(arguments[1]));
        }
        MPI_Allreduce(&database.step, &step, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    }
}

/* As solve, but with no flush. */
VERB(drift)
{
    for (long step = 0; step < number(arguments[0]); step++) {
        if (actor_rank == 0) {
            database_step(&database);
            write_marker(arguments[2], database.step);
            usleep(number(arguments[1]));
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* Rewrites what is there, so that it is busy in HDF5 and yet every moment has the same values. */
VERB(churn)
{
    long *values = calloc(database.options.width, sizeof *values);

    H5Dread(database.state, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
    for (;;)
        H5Dwrite(database.state, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);
}

VERB(crash_in_hdf5)
{
    H5Dwrite(database.counter, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, (void *)8);
}

/* It has no unwind tables and clears the frame pointer, so its caller cannot be found. */
herr_t crash_blindly(void *value, hid_t type, unsigned rank, const hsize_t *point, void *data);
#ifdef __aarch64__
__asm__(".text\n.globl crash_blindly\ncrash_blindly:\n\tmov x29, #0\n\tmov x30, #0\n\tstr wzr, "
        "[x29]\n");
#else
__asm__(".text\n.globl crash_blindly\ncrash_blindly:\n\tpush $0\n\txor %ebp, %ebp\n\tmovl $1, "
        "(%rbp)\n");
#endif

VERB(crash_without_tables)
{
    H5Diterate(&(int){0}, H5T_NATIVE_INT, H5Screate(H5S_SCALAR), crash_blindly, NULL);
}

static herr_t wait_in_callback(hid_t group, const char *name, const H5L_info_t *info, void *marker)
{
    (void)group, (void)name, (void)info;
    write_marker(marker, getpid());
    MPI_Recv(NULL, 0, MPI_INT, 1, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return 1;
}

VERB(recv_in_hdf5)
{
    H5Literate(database.file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, wait_in_callback, arguments[0]);
}

/* Leaves an error on HDF5's stack while it waits, and expects it still to be there. */
VERB(keep_error)
{
    ssize_t depth;

    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5Dopen2(database.file, "absent", H5P_DEFAULT);
    depth = H5Eget_num(H5E_DEFAULT);
    MPI_Barrier(MPI_COMM_WORLD);
    if (depth <= 0 || H5Eget_num(H5E_DEFAULT) != depth)
        exit(94);
}

/* Every rank goes on writing a file of its own. */
VERB(toil)
{
    for (;; usleep(20000)) {
        database_step(&database);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* many FOLDER COUNT: files that all stay open. */
VERB(many)
{
    for (long i = 0; i < number(arguments[1]); i++) {
        char path[4096];

        snprintf(path, sizeof path, "%s/file%ld.h5", arguments[0], i);
        database_create(&database, path);
        database_step(&database);
    }
}

const struct verb storage_verbs[] = {
    {"with", 1, with},
    {"toil", 0, toil},
    {"width", 1, width},
    {"create", 1, create},
    {"open", 1, open_file},
    {"resume", 2, resume},
    {"steps", 1, steps},
    {"flush", 0, flush},
    {"flush-by", 1, flush_by},
    {"fsync", 0, sync_file},
    {"child", 1, child},
    {"idle-child", 0, idle_child},
    {"crash-without-tables", 0, crash_without_tables},
    {"close", 0, close_file},
    {"close-only-file", 0, close_only_file},
    {"solve", 3, solve},
    {"drift", 3, drift},
    {"churn", 0, churn},
    {"crash-in-hdf5", 0, crash_in_hdf5},
    {"recv-in-hdf5", 1, recv_in_hdf5},
    {"keep-error", 0, keep_error},
    {"many", 2, many},
    {0},
};
