/* Following threads from start to end, and giving each a stack on which to survive an overflow. */
#include "shim/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "shim/lookup/libc.h"
#include "shim/mpi/call.h"

#define SPARE_STACK (256UL * 1024)
#define GUARD 4096UL

/* Not wrapped, so it is null unless the program is linked with an MPI library. */
extern int PMPI_Initialized(int *flag) __attribute__((weak));

struct start {
    void *(*routine)(void *);
    void *argument;
    bool may_call_mpi;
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
    ft_thread_current = &ft_thread_unknown;
    self->hdf5_used = 0;
    self->id = 0;
}

static void create_key(void)
{
    pthread_key_create(&ending, end_thread);
}

void ft_threads_watch_end(struct ft_thread *self)
{
    pthread_once(&ending_once, create_key);
    pthread_setspecific(ending, self);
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

static struct ft_thread *adopt(void)
{
    struct ft_thread *self = ft_threads_self();

    if (self) {
        ft_threads_watch_end(self);
        add_spare_stack();
    }
    return self;
}

void ft_threads_start(void)
{
    ft_threads_main = adopt();
}

static void *run_thread(void *argument)
{
    struct start start = *(struct start *)argument;
    struct ft_thread *self = adopt();

    free(argument);
    if (self)
        self->may_call_mpi = start.may_call_mpi;
    return start.routine(start.argument);
}

/* Whether the thread belongs to a library that sends none of the program's messages. */
static bool is_helper(void *(*routine)(void *))
{
    static const char *const libraries[] = {"blas", "libmkl", "libblis", "libucs", "libpmix"};
    Dl_info place;

    if (ft_call_initializing || ft_thread_current->position != FT_OUTSIDE)
        return true;
    if (dladdr((void *)routine, &place))
        for (size_t i = 0; i < FT_COUNT(libraries); i++)
            if (strstr(basename(place.dli_fname), libraries[i]))
                return true;
    return false;
}

FT_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*routine)(void *), void *argument)
{
    int saved = errno;
    struct start *start = ft_rank.active || PMPI_Initialized ? malloc(sizeof *start) : NULL;
    int result;

    if (start)
        *start = (struct start){routine, argument, !is_helper(routine)};
    errno = saved;
    if (!start)
        return FT_LIBC(pthread_create)(thread, attributes, routine, argument);
    result = FT_LIBC(pthread_create)(thread, attributes, run_thread, start);
    if (result != 0)
        free(start);
    return result;
}
