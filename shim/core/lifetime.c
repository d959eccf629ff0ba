#include "shim/core/lifetime.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/kernel.h"
#include "common/sys.h"
#include "shim/core/call.h"
#include "shim/lookup/libc.h"
#include "shim/lookup/objects.h"

#define SPARE_STACK (256UL * 1024)
#define GUARD ((size_t)getpagesize())

extern void *__libc_stack_end;

struct start {
    void *(*routine)(void *);
    void *argument;
    bool needs_spare_stack;
    bool is_helper;
    int (*region_depth)(void);
};

static pthread_key_t ending;
static pthread_once_t ending_once = PTHREAD_ONCE_INIT;
static _Thread_local char *spare_stack FT_STATIC_TLS;

static void end_thread(void *record)
{
    struct ft_thread *self = record;
    stack_t current;

    if (spare_stack && sigaltstack(NULL, &current) == 0 &&
        (current.ss_sp != spare_stack + GUARD ||
         sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0))
        munmap(spare_stack, SPARE_STACK);
    spare_stack = NULL;
    if (self != ft_thread_current)
        return;
    ft_call_abandon();
    ft_thread_current = &ft_threads.unknown;
    self->libraries_used = 0;
    self->is_helper = false;
    self->region_depth = NULL;
    self->stack_top = 0;
    self->python = NULL;
    self->id = 0;
    if (self == ft_threads.main && ft_rank_is_this_process())
        ft_slot_ring(ft_rank.slot); /* the sentinel may now be the last thread */
}

static void create_key(void)
{
    pthread_key_create(&ending, end_thread);
}

struct ft_thread *ft_lifetime_register(void)
{
    struct ft_thread *self = ft_threads_self();

    if (self) {
        pthread_once(&ending_once, create_key);
        pthread_setspecific(ending, self);
    }
    return self;
}

static void add_spare_stack(void)
{
    stack_t current;

    if (sigaltstack(NULL, &current) < 0 || !(current.ss_flags & SS_DISABLE))
        return;
    spare_stack = mmap(NULL, SPARE_STACK, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (spare_stack == MAP_FAILED) {
        spare_stack = NULL;
        return;
    }
    mprotect(spare_stack, GUARD, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = spare_stack + GUARD, .ss_size = SPARE_STACK - GUARD}, NULL);
}

void ft_lifetime_start(void)
{
    ft_threads.main = ft_lifetime_register();
    add_spare_stack();
    if (ft_threads.main && ft_kernel_thread_id() == getpid())
        ft_threads.main->stack_top = (uintptr_t)__libc_stack_end;
}

static void *run_thread(void *argument)
{
    struct start start = *(struct start *)argument;
    struct ft_thread *self = ft_lifetime_register();

    free(argument);
    if (self && start.needs_spare_stack)
        add_spare_stack();
    if (self) {
        self->is_helper = start.is_helper;
        self->region_depth = start.region_depth;
        self->stack_top = (uintptr_t)__builtin_frame_address(0);
    }
    return start.routine(start.argument);
}

static struct start classify(void *(*routine)(void *), void *argument, bool is_mpi_program)
{
    /* One BLAS has many names, and is known by the first that it was loaded under. */
    static const char *const helpers[] = {"openblas",  "libblas.", "libcblas.",
                                          "liblapack", "libmkl_",  "libblis",
                                          "libblosc",  "libucs.",  "libpmix."};
    struct start start = {routine, argument, is_mpi_program, ft_thread_current->is_helper, NULL};
    struct ft_object object;

    ft_object_at((uintptr_t)routine, &object);
    if (object.path[0])
        start.region_depth = ft_object_symbol(&object, "omp_get_level");
    start.is_helper |= ft_rank.initializing || ft_thread_current->position == FT_IN_MPI;
    for (size_t i = 0; i < FT_COUNT(helpers); i++)
        start.is_helper |= strstr(basename(object.path), helpers[i]) != NULL;
    start.is_helper &= !start.region_depth;
    return start;
}

int ft_lifetime_create(pthread_t *thread, const pthread_attr_t *attributes,
                       void *(*routine)(void *), void *argument, bool is_mpi_program)
{
    int saved = errno;
    struct start kind = classify(routine, argument, is_mpi_program);
    /* Python starts its BLAS's threads before it loads MPI. */
    bool followed = is_mpi_program || kind.is_helper || kind.region_depth;
    struct start *start = followed ? malloc(sizeof *start) : NULL;
    int result;

    if (start)
        *start = kind;
    errno = saved;
    if (!start)
        return FT_LIBC(pthread_create)(thread, attributes, routine, argument);
    result = FT_LIBC(pthread_create)(thread, attributes, run_thread, start);
    if (result != 0)
        free(start);
    return result;
}

static bool is_harmless(pid_t id, bool pools_idle)
{
    FT_EACH_THREAD (thread)
        if (thread->id == id)
            return thread->is_helper || (thread->region_depth && pools_idle);
    return id == (pid_t)ft_rank.slot->sentinel;
}

bool ft_lifetime_is_alone(const struct ft_thread *thread, bool pools_idle)
{
    DIR *listing = opendir("/proc/self/task");
    bool alone = listing != NULL;
    struct stat status;
    nlink_t entries = 0;

    for (const struct dirent *entry; alone && (entry = readdir(listing)); entries++) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

        alone = !id || id == thread->id || is_harmless(id, pools_idle);
    }
    /* A listing skips threads if one ends meanwhile. */
    alone = alone && ft_sys_fstat(dirfd(listing), &status) == 0 && status.st_nlink == entries;
    if (listing)
        closedir(listing);
    return alone;
}
