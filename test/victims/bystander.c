/* bystander HABIT [ARGUMENT]: a healthy MPI program with one unusual habit. It prints what it saw,
 * which must be the same with ftshim as without. */
#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <linux/io_uring.h>
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int rank;
static _Atomic int handled;
static const char *argument;

static hid_t create(const char *name, bool is_parallel)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    hid_t file;

    if (is_parallel) {
        H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
        H5Pset_coll_metadata_write(access, true);
    }
    file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5Pclose(access);
    if (file < 0)
        exit(90);
    return file;
}

static void add_group(hid_t file, int number)
{
    char name[32];

    snprintf(name, sizeof name, "group%d", number);
    H5Gclose(H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

static void *finish_later(void *unused)
{
    usleep(300000);
    dprintf(STDOUT_FILENO, "the last thread has finished\n");
    return unused;
}

static void say_goodbye(void)
{
    dprintf(STDOUT_FILENO, "the exit handler ran\n");
}

static void main_thread_leaves(void)
{
    pthread_t thread;

    atexit(say_goodbye);
    MPI_Finalize();
    if (argument)
        pthread_create(&thread, NULL, finish_later, NULL);
    pthread_exit(NULL);
}

/* Sockets stand for all the descriptors that do not come from a call that ftshim sees. */
static void many_descriptors(void)
{
    int sockets = 0;
    char name[32];

    for (int i = 0; i < 300; i++) {
        snprintf(name, sizeof name, "file%d.h5", i);
        H5Fflush(create(name, false), H5F_SCOPE_LOCAL);
    }
    while (sockets < 640 && socket(AF_UNIX, SOCK_DGRAM, 0) >= 0)
        sockets++;
    dprintf(STDOUT_FILENO, "%d sockets\n", sockets);
}

static void watches(void)
{
    int events = inotify_init1(IN_NONBLOCK);
    struct inotify_event event;
    struct stat first;
    struct stat last;
    int versions = 0;

    H5Fclose(create("watched.h5", false));
    stat("watched.h5", &first);
    inotify_add_watch(events, "watched.h5", IN_CLOSE_WRITE);
    for (int i = 0; i < 10; i++) {
        bool was_told = false;

        H5Fclose(create("watched.h5", false));
        while (read(events, &event, sizeof event) > 0)
            was_told |= event.mask & IN_CLOSE_WRITE;
        versions += was_told;
    }
    stat("watched.h5", &last);
    dprintf(STDOUT_FILENO, "%d versions, %s inode\n", versions,
            first.st_ino == last.st_ino ? "one" : "another");
}

/* Rank 1 looks at the file, without ever waiting for it, while rank 0 writes it anew. */
static void polls(void)
{
    MPI_Request request;
    int refusals = 0;

    for (int i = 0; rank == 0 && i < 1000; i++)
        H5Fclose(create("polled.h5", false));
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int is_over = false; !is_over; MPI_Test(&request, &is_over, MPI_STATUS_IGNORE)) {
        int fd = open("polled.h5", O_RDONLY | O_NONBLOCK);

        refusals += fd < 0 && errno != ENOENT;
        close(fd);
    }
    dprintf(STDOUT_FILENO, "%d refusals\n", refusals);
}

/* What it writes looks like the start of an HDF5 file. */
static void write_in_handler(int number)
{
    int fd = open("from-handler", O_RDWR | O_CREAT | O_TRUNC, 0600);

    if (write(fd, "\211HDF\r\n\032\n", 8) != 8 || close(fd) < 0)
        _exit(number);
    handled++;
}

static void writes_in_handler(void)
{
    hid_t file = create("open.h5", false);

    signal(SIGALRM, write_in_handler);
    ualarm(500, 500);
    while (handled < 500) {
        void *volatile block = malloc(50000); /* too large for the thread's own cache */

        free(block);
    }
    ualarm(0, 0);
    dprintf(STDOUT_FILENO, "closed with %d\n", H5Fclose(file));
}

/* Closing any descriptor of a file gives up all of a process's record locks on it. */
static void overwrites_under_lock(void)
{
    struct flock lock = {.l_type = F_WRLCK};
    const int modes[] = {O_RDWR, O_WRONLY};

    for (int i = 0; i < 2; i++) {
        int fd = creat("locked", 0600);
        int again;

        dprintf(fd, "before");
        close(fd);
        fd = open("locked", modes[i]);
        fcntl(fd, F_SETLK, &lock);
        printf("wrote %zd\n", pwrite(fd, "after", 5, 0));
        again = open("locked", O_WRONLY | O_TRUNC);
        fcntl(fd, F_OFD_GETLK, &lock);
        puts(lock.l_type == F_UNLCK ? "the lock is lost" : "the lock is held");
        lock = (struct flock){.l_type = F_WRLCK};
        close(again);
        close(fd);
    }
}

/* Whoever has waited for a lock file learns so that its holder has deleted it. */
static void sees_lock_file_go(void)
{
    struct stat status;
    int fd;

    close(creat("lock", 0600));
    fd = open("lock", O_RDONLY);
    unlink("lock");
    fstat(fd, &status);
    printf("%ld links\n", (long)status.st_nlink);
}

/* It holds the lock through a descriptor that is only for reading. */
static void replaces_under_lock(void)
{
    for (int way = 0; way < 3; way++) {
        struct flock lock = {.l_type = F_RDLCK};
        int fd = creat("locked", 0600);
        int again = -1;
        int lowest;

        dprintf(fd, "before");
        close(fd);
        close(creat("other", 0600));
        lowest = fd = open("locked", O_RDONLY);
        fcntl(fd, F_SETLK, &lock);
        if (way == 0)
            unlink("locked");
        else if (way == 1)
            rename("other", "locked");
        else
            again = open("locked", O_WRONLY | O_TRUNC);
        lock = (struct flock){.l_type = F_WRLCK};
        fcntl(fd, F_OFD_GETLK, &lock);
        puts(lock.l_type == F_UNLCK ? "the lock is lost" : "the lock is held");
        close(again);
        close(fd);
        fd = dup(STDIN_FILENO);
        printf("%s descriptor\n", fd == lowest ? "the same" : "another");
        close(fd);
    }
}

/* The file is there already, and larger than `ulimit -f`. */
static void replaces_large(void)
{
    hid_t file = create("large.h5", true);

    add_group(file, 0);
    dprintf(STDOUT_FILENO, "closed with %d\n", H5Fclose(file));
}

/* Which thread makes the call differs between the ranks, as it may in `omp single`. */
static void any_thread_reduces(void)
{
    hid_t file = create("shared.h5", true);
    int total = 0;

    for (int step = 0; step < 60; step++) {
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num() == step * rank % 2)
            MPI_Allreduce(&step, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        if (step % 20 == 0) {
            add_group(file, step);
            H5Fflush(file, H5F_SCOPE_GLOBAL);
        }
    }
    dprintf(STDOUT_FILENO, "%d, closed with %d\n", total, H5Fclose(file));
}

static void edit(hid_t file, const char *name)
{
    hid_t scalar = H5Screate(H5S_SCALAR);
    hid_t type = H5Tcopy(H5T_NATIVE_INT);

    if (strcmp(argument, "link") == 0)
        H5Lcreate_soft("/", file, name, H5P_DEFAULT, H5P_DEFAULT);
    else if (strcmp(argument, "attribute") == 0)
        H5Aclose(H5Acreate_by_name(file, "/", name, type, scalar, H5P_DEFAULT, H5P_DEFAULT,
                                   H5P_DEFAULT));
    else
        H5Tcommit2(file, name, type, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Tclose(type);
    H5Sclose(scalar);
}

/* Each rank makes every edit, but in its turn, with a barrier after each turn. */
static void edits_in_turn(void)
{
    hid_t file = create("shared.h5", true);
    char name[32];

    for (int turn = 0; turn < 120; turn++) {
        snprintf(name, sizeof name, "edit%d", turn / 2);
        usleep(2000);
        if (turn % 2 == rank)
            edit(file, name);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    dprintf(STDOUT_FILENO, "closed with %d\n", H5Fclose(file));
}

static void writes_metadata_together(void)
{
    hid_t file = create("shared.h5", true);

    for (int step = 0; step < 100; step++) {
        add_group(file, step);
        usleep(2000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    dprintf(STDOUT_FILENO, "closed with %d\n", H5Fclose(file));
}

/* As a network card's library does, to the buffers that it is given. */
static void leaves_file_open(void)
{
    enum { BYTES = 1 << 20 };
    struct iovec buffer = {
        mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), BYTES};
    struct rusage children;

    add_group(create("shared.h5", true), 0);
    memset(buffer.iov_base, 1, BYTES);
    if (strcmp(argument, "held-back") == 0)
        madvise(buffer.iov_base, BYTES, MADV_DONTFORK);
    else if (syscall(SYS_io_uring_register,
                     syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}),
                     IORING_REGISTER_BUFFERS, &buffer, 1) < 0)
        mlock(buffer.iov_base, BYTES);
    getrusage(RUSAGE_CHILDREN, &children);
    long faults = children.ru_minflt;

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && strcmp(argument, "held-back") == 0)
        sleep(2); /* so that rank 0 cannot tell that all is well */

    MPI_Finalize();
    getrusage(RUSAGE_CHILDREN, &children);
    dprintf(STDOUT_FILENO, "%s\n",
            children.ru_minflt == faults ? "no copy was made" : "the process was copied");
    exit(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*act)(void);
    } habits[] = {{"replaces-under-lock", replaces_under_lock},
                  {"main-thread-leaves", main_thread_leaves},
                  {"many-descriptors", many_descriptors},
                  {"watches", watches},
                  {"writes-in-handler", writes_in_handler},
                  {"polls", polls},
                  {"sees-lock-file-go", sees_lock_file_go},
                  {"overwrites-under-lock", overwrites_under_lock},
                  {"replaces-large", replaces_large},
                  {"any-thread-reduces", any_thread_reduces},
                  {"edits-in-turn", edits_in_turn},
                  {"writes-metadata-together", writes_metadata_together},
                  {"leaves-file-open", leaves_file_open}};
    int level;

    argument = argv[2];
    MPI_Init_thread(&argc, &argv,
                    argument && strcmp(argument, "multiple") == 0 ? MPI_THREAD_MULTIPLE
                                                                  : MPI_THREAD_SERIALIZED,
                    &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t i = 0; i < sizeof habits / sizeof *habits; i++)
        if (strcmp(habits[i].name, argv[1]) == 0) {
            habits[i].act();
            return MPI_Finalize();
        }
    return 2;
}
