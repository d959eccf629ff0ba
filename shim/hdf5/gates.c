/* The wrapped HDF5 calls. Some make data durable. The others show which threads use HDF5, and stop
 * one at the door after a failure. They are a courtesy: no flush relies on their list being whole.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "shim/files/track.h"
#include "shim/mpi/call.h"
#include "shim/rescue/durable.h"

enum { MOST_ROUTES = 32 };

static bool has_connector;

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

/* These take a call's RESULT, and return the one that the program gets. */
static int after_file_flush(struct ft_hdf5 *library, ft_hid object, uint64_t writes, int result)
{
    return ft_durable_file(library, object, writes) < 0 ? -1 : result;
}

static int after_object_flush(struct ft_hdf5 *library, ft_hid object, uint64_t writes, int result)
{
    return ft_durable_object(library, object, writes) < 0 ? -1 : result;
}

/* Only a connector other than HDF5's own puts the flush off. */
static int after_async_flush(struct ft_hdf5 *library, ft_hid object, uint64_t writes, int result)
{
    return (getenv("HDF5_VOL_CONNECTOR") || has_connector ? after_object_flush : after_file_flush)(
        library, object, writes, result);
}

static int after_close(struct ft_hdf5 *library, ft_hid object, uint64_t writes, int result)
{
    if (FT_H5I_IS_FILE(object))
        ft_durable_identifier(library, writes);
    return result;
}

static int after_mount(struct ft_hdf5 *library, ft_hid object, uint64_t writes, int result)
{
    (void)object, (void)writes;
    library->has_mounts = true;
    return result;
}

/* None of these has more than seven arguments, and a call ignores those that it does not have. */
#define PARAMETERS ft_word a, ft_word b, ft_word c, ft_word d, ft_word e, ft_word f, ft_word g

#define GATE(name, action)                                                                         \
    FT_EXPORT ft_hid name(PARAMETERS)                                                              \
    {                                                                                              \
        static struct gate gate;                                                                   \
        ft_hid (*next)(PARAMETERS) = pass(&gate, __func__, FT_CALLER).function;                    \
                                                                                                   \
        action;                                                                                    \
        return next(a, b, c, d, e, f, g);                                                          \
    }

#define WATCH(name, after, object)                                                                 \
    FT_EXPORT int name(PARAMETERS)                                                                 \
    {                                                                                              \
        static struct gate gate;                                                                   \
        struct route route = pass(&gate, __func__, FT_CALLER);                                     \
        uint64_t writes = ft_track_writes();                                                       \
        int result = ((int (*)(PARAMETERS))route.function)(a, b, c, d, e, f, g);                   \
                                                                                                   \
        if (result < 0 || !ft_rank.active || !route.library || !route.library->usable ||           \
            !ft_track_files)                                                                       \
            return result;                                                                         \
        return after(route.library, (ft_hid)object, writes, result);                               \
    }

GATE(H5open, (void)0)
GATE(H5Awrite, (void)0)
GATE(H5Dread, (void)0)
GATE(H5Dwrite, (void)0)
GATE(H5Fcreate, (void)0)
GATE(H5Fopen, (void)0)
GATE(H5Pset_fapl_family, ft_hdf5_spreads_files = true)
GATE(H5Pset_fapl_multi, ft_hdf5_spreads_files = true)
GATE(H5Pset_fapl_split, ft_hdf5_spreads_files = true)
GATE(H5Pset_vol, has_connector = true)
WATCH(H5Fflush, after_file_flush, a)
WATCH(H5Fflush_async, after_async_flush, d)
WATCH(H5Fstart_swmr_write, after_object_flush, a)
WATCH(H5Dflush, after_object_flush, a)
WATCH(H5Gflush, after_object_flush, a)
WATCH(H5Oflush, after_object_flush, a)
WATCH(H5Oflush_async, after_object_flush, d)
WATCH(H5Tflush, after_object_flush, a)
WATCH(H5Fclose, after_close, a)
WATCH(H5Fclose_async, after_close, d)
WATCH(H5Idec_ref, after_close, a)
WATCH(H5Fmount, after_mount, a)
