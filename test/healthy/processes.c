/* Children, signal handlers and limits. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "test/healthy/healthy.h"

static hid_t file, list;

static void begin(void)
{
    file = create_file("list.h5", H5P_DEFAULT);
    list = create_list(file, "list", 1000, false);
    append(list, 100);
}

static void reap(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* The child's exit writes out HDF5's caches as they were, and the parent's close puts that right.
 */
static void child_exits(void)
{
    pid_t child = 0;
    int gate[2];

    CHECK(pipe(gate) == 0);
    if (rank == 0) {
        begin();
        if ((child = fork()) == 0)
            exit(read(gate[0], &child, 1) != 1);
        append(list, 100);
    }
    keep_meeting(0.3);
    if (rank == 0) {
        CHECK(write(gate[1], "", 1) == 1);
        reap(child);
        close_both(list, file);
        check_stored("list.h5", "list", 200);
    }
}

/* The parent leaves the file to its child, and never closes it. */
static void child_appends(void)
{
    pid_t child;

    if (rank == 0) {
        H5dont_atexit();
        begin();
        if ((child = fork()) == 0) {
            append(list, 50000);
            close_both(list, file);
            _exit(0);
        }
        reap(child);
    }
    keep_meeting(0.3);
}

static void child_commands(void)
{
    if (rank == 0)
        begin();
    for (int i = 0; i < 20; i++) {
        if (rank == 0) {
            CHECK(system("test -s list.h5") == 0);
            append(list, 100);
        }
        keep_meeting(0.005);
    }
    if (rank == 0)
        close_both(list, file);
}

#ifdef H5_HAVE_THREADSAFE
static _Atomic int forked;

/* A child that inherited HDF5's lock from a flush in progress would wait for it for ever. */
static void *keep_forking(void *unused)
{
    for (int i = 0; i < 300; i++, usleep(1000)) {
        pid_t child = fork();

        if (child == 0) {
            alarm(5);
            _exit(list_length(list) != 100);
        }
        reap(child);
    }
    forked = true;
    return unused;
}

static void forking_thread(void)
{
    pthread_t thread;

    if (rank == 0) {
        begin();
        CHECK(pthread_create(&thread, NULL, keep_forking, NULL) == 0);
    }
    for (int over = false; !over;) {
        over = forked;
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    if (rank == 0)
        close_both(list, file);
}
#endif

static volatile sig_atomic_t moves;

static void move_things(int signal)
{
    const char *names[] = {"here", "there"};

    (void)signal;
    if (moves == 200)
        return;
    CHECK(rename(names[moves % 2], names[!(moves % 2)]) == 0);
    CHECK(close(open("scratch", O_RDWR | O_CREAT, 0644)) == 0 && unlink("scratch") == 0);
    moves++;
}

/* The handler has a stack of the usual size, and keeps interrupting the allocator. */
static void handler_renames(void)
{
    size_t size = sysconf(_SC_MINSIGSTKSZ) + 8192;
    char *stack =
        mmap(NULL, 65536 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = gettid()};
    timer_t timer;

    if (rank == 1)
        return;
    CHECK(system("mkdir here") == 0 && mprotect(stack, 65536, PROT_NONE) == 0);
    H5Fclose(create_file("here/empty.h5", H5P_DEFAULT));
    sigaltstack(&(stack_t){.ss_sp = stack + 65536, .ss_size = size}, NULL);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = move_things, .sa_flags = SA_ONSTACK}, NULL);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, NULL);
    while (moves < 200) {
        void *volatile block = malloc(5000);

        free(block);
    }
    timer_delete(timer);
}

/* Rewriting a file that is nearly as long as files may be needs no longer one. */
static void file_size_limit(void)
{
    static long values[1 << 20];
    hid_t space = H5Screate_simple(1, &(hsize_t){1 << 20}, NULL);

    if (rank == 1)
        return;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof values + 2100, RLIM_INFINITY});
    file = create_file("list.h5", H5P_DEFAULT);
    list = H5Dcreate2(file, "list", H5T_NATIVE_LONG, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    for (int i = 0; i < 2; i++) {
        values[0] = i;
        CHECK(H5Dwrite(list, H5T_NATIVE_LONG, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0 &&
              H5Fflush(file, H5F_SCOPE_LOCAL) >= 0);
    }
    close_both(list, file);
}

const struct program process_programs[] = {
    {"child-exits", child_exits, NULL},
    {"child-appends", child_appends, NULL},
    {"child-commands", child_commands, NULL},
#ifdef H5_HAVE_THREADSAFE
    {"forking-thread", forking_thread, NULL},
#endif
    {"handler-renames", handler_renames, NULL},
    {"file-size-limit", file_size_limit, NULL},
    {0},
};
