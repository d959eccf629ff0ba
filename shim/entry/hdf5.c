/* The wrapped HDF5 calls. Some make data durable. The others show which threads use HDF5, and stop
 * one at the door after a failure, or count changes to a parallel file. They are a courtesy: no
 * flush relies on their list being whole.
 */
#include <stdlib.h>

#include "shim/core/call.h"
#include "shim/files/file.h"
#include "shim/hdf5/routes.h"
#include "shim/parallel/commits.h"
#include "shim/parallel/identifiers.h"
#include "shim/rescue/durable.h"
#include "shim/rescue/pace.h"

static struct ft_route pass(struct ft_routes *gate, const char *name, uintptr_t caller)
{
    struct ft_route route = ft_routes_find(gate, FT_HDF5_MARK, name, caller);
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
    return (getenv("HDF5_VOL_CONNECTOR") || library->has_connector
                ? after_object_flush
                : after_file_flush)(library, object, writes, result);
}

static int after_close(struct ft_hdf5 *library, ft_hid object, uint64_t writes, int result)
{
    if (ft_hdf5_is_file(library, object))
        ft_durable_identifier(library, writes);
    return result;
}

static int after_mount(struct ft_hdf5 *library, ft_hid object, uint64_t writes, int result)
{
    (void)object, (void)writes;
    library->has_mounts = true;
    return result;
}

/* None of these has more than seven arguments. */
#define PARAMETERS ft_word a, ft_word b, ft_word c, ft_word d, ft_word e, ft_word f, ft_word g

#define GATE(name, action)                                                                         \
    FT_EXPORT ft_hid name(PARAMETERS)                                                              \
    {                                                                                              \
        static struct ft_routes gate;                                                              \
        struct ft_route route = pass(&gate, __func__, FT_CALLER);                                  \
                                                                                                   \
        if (route.library)                                                                         \
            action;                                                                                \
        return ((ft_hid(*)(PARAMETERS))route.function)(a, b, c, d, e, f, g);                       \
    }

#define EDIT(object) ft_identifiers_note_edit(route.library, (ft_hid)object, false)
#define FREE(object) ft_identifiers_note_edit(route.library, (ft_hid)object, true)
#define RESIZE(dataset, sizes)                                                                     \
    ft_identifiers_note_resize(route.library, (ft_hid)dataset, (const uint64_t *)sizes)

/* Where FLUSHES holds, a sync of a parallel file within the call is that of a whole flush. */
#define WATCH(name, after, object, flushes)                                                        \
    FT_EXPORT int name(PARAMETERS)                                                                 \
    {                                                                                              \
        static struct ft_routes gate;                                                              \
        struct ft_route route = pass(&gate, __func__, FT_CALLER);                                  \
        uint64_t writes = ft_files_writes();                                                       \
        bool commits = (flushes) && ft_commits_begin();                                            \
        int result = ((int (*)(PARAMETERS))route.function)(a, b, c, d, e, f, g);                   \
                                                                                                   \
        if (commits)                                                                               \
            ft_commits_end(FT_AUTHOR_PROGRAM, result < 0);                                         \
        if (result < 0 || !ft_rank.active || !route.library || !route.library->usable ||           \
            !ft_files_first())                                                                     \
            return result;                                                                         \
        return after(route.library, (ft_hid)object, writes, result);                               \
    }

FT_EXPORT int H5Dwrite(PARAMETERS)
{
    static struct ft_routes gate;
    struct ft_route route = pass(&gate, __func__, FT_CALLER);
    int result;

    ft_thread_duty.wrote_together = 0;
    result = ((int (*)(PARAMETERS))route.function)(a, b, c, d, e, f, g);
    if (ft_thread_duty.wrote_together)
        ft_pace_after_write(ft_thread_duty.wrote_together);
    return result;
}

GATE(H5open, (void)0)
GATE(H5Acreate1, EDIT(a))
GATE(H5Acreate2, EDIT(a))
GATE(H5Adelete, EDIT(a))
GATE(H5Awrite, EDIT(a))
GATE(H5Dcreate1, EDIT(a))
GATE(H5Dcreate2, EDIT(a))
GATE(H5Dcreate_anon, EDIT(a))
GATE(H5Dextend, EDIT(a))
GATE(H5Dset_extent, RESIZE(a, b))
GATE(H5Dset_extent_async, RESIZE(d, e))
GATE(H5Gcreate1, EDIT(a))
GATE(H5Gcreate2, EDIT(a))
GATE(H5Gunlink, FREE(a))
GATE(H5Ldelete, FREE(a))
GATE(H5Ldelete_async, FREE(d))
GATE(H5Ldelete_by_idx, FREE(a))
GATE(H5Dread, (void)0)
GATE(H5Fcreate, (void)0)
GATE(H5Fopen, (void)0)
GATE(H5Pset_fapl_family, route.library->spreads_files = true)
GATE(H5Pset_fapl_multi, route.library->spreads_files = true)
GATE(H5Pset_fapl_split, route.library->spreads_files = true)
GATE(H5Pset_fapl_subfiling, route.library->spreads_files = true)
GATE(H5Pset_vol, route.library->has_connector = true)
WATCH(H5Fflush, after_file_flush, a, true)
WATCH(H5Fflush_async, after_async_flush, d, true)
WATCH(H5Fstart_swmr_write, after_object_flush, a, false)
WATCH(H5Dflush, after_object_flush, a, false)
WATCH(H5Gflush, after_object_flush, a, false)
WATCH(H5Oflush, after_object_flush, a, false)
WATCH(H5Oflush_async, after_object_flush, d, false)
WATCH(H5Tflush, after_object_flush, a, false)
WATCH(H5Fclose, after_close, a, true)
WATCH(H5Fclose_async, after_close, d, true)
WATCH(H5Idec_ref, after_close, a, ft_hdf5_is_file(route.library, (ft_hid)a))
WATCH(H5Fmount, after_mount, a, false)
