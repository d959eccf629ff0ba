/* The wrapped HDF5 calls. H5Fflush is a commit. The others show which threads use HDF5, and stop
 * one at the door after a failure. H5open is behind most of HDF5's constants, so few uses miss it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "shim/hdf5/flush.h"
#include "shim/mpi/call.h"

#define CALLER ((uintptr_t)__builtin_return_address(0))

enum { MOST_ROUTES = 32 };

/* Where calls from one object go. */
struct route {
    uintptr_t start;
    uintptr_t end;
    void *function;
    struct ft_hdf5 *library;
};

struct gate {
    _Atomic int reserved;
    struct route routes[MOST_ROUTES];
};

static bool has_version(const struct ft_object *object, const char *name, const char *version)
{
    const char *defined = ft_object_version(object, name);

    return !version || (defined && strcmp(defined, version) == 0);
}

/* The definition that the loader would have bound CALLER to: a global one, or else its own. */
static void *bind_as_loader(const struct ft_object *caller, const char *name)
{
    const char *version = ft_object_version(caller, name);
    void *found = version ? dlvsym(RTLD_NEXT, name, version) : dlsym(RTLD_NEXT, name);
    void *handle = found || !caller->path[0] ? NULL : dlopen(caller->path, RTLD_LAZY | RTLD_NOLOAD);

    if (handle)
        found = version ? dlvsym(handle, name, version) : dlsym(handle, name);
    dlerror();
    return found;
}

static struct route find_route(const char *name, uintptr_t address)
{
    struct ft_object libraries[FT_MOST_HDF5];
    int count = ft_objects_defining(FT_HDF5_MARK, libraries, FT_MOST_HDF5);
    struct ft_object caller;
    struct route route = {0};
    int chosen = 0;

    ft_object_at(address, &caller);
    if (count > 1)
        route.function = bind_as_loader(&caller, name);
    while (chosen < count - 1 &&
           !(route.function
                 ? ft_object_holds(&libraries[chosen], (uintptr_t)route.function)
                 : has_version(&libraries[chosen], name, ft_object_version(&caller, name))))
        chosen++;
    if (!route.function)
        route.function =
            count > 1 ? ft_object_symbol(&libraries[chosen], name) : ft_call_resolve(name);
    route.library = count ? ft_hdf5_at(libraries[chosen].start) : NULL;
    route.start = caller.start;
    route.end = caller.end;
    return route;
}

static struct route route_for(struct gate *gate, const char *name, uintptr_t caller)
{
    int saved = errno;
    struct route route;
    int place;

    for (int i = 0; i < gate->reserved && i < MOST_ROUTES; i++)
        if (caller < __atomic_load_n(&gate->routes[i].end, __ATOMIC_ACQUIRE) &&
            caller >= gate->routes[i].start)
            return gate->routes[i];
    route = find_route(name, caller);
    if (route.end && gate->reserved < MOST_ROUTES && (place = gate->reserved++) < MOST_ROUTES) {
        gate->routes[place] = (struct route){route.start, 0, route.function, route.library};
        __atomic_store_n(&gate->routes[place].end, route.end, __ATOMIC_RELEASE);
    }
    errno = saved;
    return route;
}

static struct route pass(struct gate *gate, const char *name, uintptr_t caller)
{
    struct route route = route_for(gate, name, caller);
    struct ft_thread *self;

    /* Uses before MPI_Init count too. A forked child may have been left a held lock. */
    if (!route.library || (ft_rank.pid && !ft_rank.active))
        return route;
    ft_hdf5_note_use(route.library);
    self = ft_thread_current;
    /* The program's signal handler can get here in the middle of an MPI call. */
    if (self->position != FT_OUTSIDE && !ft_object_holds(&route.library->object, caller))
        ft_call_abandon();
    if ((self->attention & FT_ATTENTION_STOP) && self->position == FT_OUTSIDE) {
        ft_registers_capture(&self->registers);
        ft_call_stand_still(self, FT_ATTENTION_STOP);
    }
    return route;
}

FT_EXPORT int H5Fflush(ft_hid object, int scope)
{
    static struct gate gate;
    struct route route = pass(&gate, __func__, CALLER);
    uint64_t writes = ft_flush_writes();
    int result = ((int (*)(ft_hid, int))route.function)(object, scope);
    int saved = errno;

    if (result >= 0 && route.library && ft_rank.active)
        ft_flush_by_program(route.library, object, writes);
    errno = saved;
    return result;
}

/* None of these has more than seven arguments, and a call ignores those that it does not have. */
#define GATE(name, action)                                                                         \
    FT_EXPORT ft_hid name(ft_word a, ft_word b, ft_word c, ft_word d, ft_word e, ft_word f,        \
                          ft_word g)                                                               \
    {                                                                                              \
        static struct gate gate;                                                                   \
        ft_hid (*next)(ft_word, ft_word, ft_word, ft_word, ft_word, ft_word, ft_word) =            \
            pass(&gate, __func__, CALLER).function;                                                \
                                                                                                   \
        action;                                                                                    \
        return next(a, b, c, d, e, f, g);                                                          \
    }

GATE(H5open, (void)0)
GATE(H5Awrite, (void)0)
GATE(H5Dread, (void)0)
GATE(H5Dwrite, (void)0)
GATE(H5Fclose, (void)0)
GATE(H5Pset_fapl_family, ft_hdf5_spreads_files = true)
GATE(H5Pset_fapl_multi, ft_hdf5_spreads_files = true)
GATE(H5Pset_fapl_split, ft_hdf5_spreads_files = true)
