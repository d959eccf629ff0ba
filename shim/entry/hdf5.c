/* The wrapped HDF5 calls. Some make data durable. The others show which threads use HDF5, and stop
 * one at the door after a failure, or count changes to a parallel file. Its ranks flush it only
 * when their counts agree, so every call that changes metadata must be here; test/edits.py
 * holds the list to HDF5's headers. */
#include <stdlib.h>

#include "shim/core/call.h"
#include "shim/files/file.h"
#include "shim/flush/durable.h"
#include "shim/flush/pace.h"
#include "shim/formats/recognise.h"
#include "shim/formats/routes.h"
#include "shim/parallel/commits.h"
#include "shim/parallel/identifiers.h"

static struct ft_route pass(struct ft_routes *gate, const char *name, uintptr_t caller)
{
    struct ft_route route = ft_routes_find(gate, FT_HDF5_MARK, name, caller, ft_library_at);
    struct ft_thread *self;

    /* Uses before MPI_Init count too. A forked child may have been left a held lock. */
    if (!route.library || (ft_rank.pid && !ft_rank.active))
        return route;
    ft_library_note_use(route.library);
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
static int after_file_flush(struct ft_library *library, ft_hid object, uint64_t writes, int result)
{
    return ft_durable_file(library, object, writes) < 0 ? -1 : result;
}

static int after_object_flush(struct ft_library *library, ft_hid object, uint64_t writes,
                              int result)
{
    return ft_durable_object(library, object, writes) < 0 ? -1 : result;
}

/* Only a connector other than HDF5's own puts the flush off. */
static int after_async_flush(struct ft_library *library, ft_hid object, uint64_t writes, int result)
{
    return (getenv("HDF5_VOL_CONNECTOR") || ft_hdf5(library)->has_connector
                ? after_object_flush
                : after_file_flush)(library, object, writes, result);
}

static int after_close(struct ft_library *library, ft_hid object, uint64_t writes, int result)
{
    if (ft_hdf5_is_file(library, object))
        ft_durable_identifier(library, writes);
    return result;
}

static int after_mount(struct ft_library *library, ft_hid object, uint64_t writes, int result)
{
    (void)object, (void)writes;
    ft_hdf5(library)->has_mounts = true;
    return result;
}

/* None of these has more than twelve arguments. */
#define PARAMETERS                                                                                 \
    ft_word a, ft_word b, ft_word c, ft_word d, ft_word e, ft_word f, ft_word g, ft_word h,        \
        ft_word i, ft_word j, ft_word k, ft_word l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

#define GATE(name, action)                                                                         \
    FT_EXPORT ft_hid name(PARAMETERS)                                                              \
    {                                                                                              \
        static struct ft_routes gate;                                                              \
        struct ft_route route = pass(&gate, __func__, FT_CALLER);                                  \
                                                                                                   \
        if (route.library)                                                                         \
            action;                                                                                \
        return ((ft_hid(*)(PARAMETERS))route.function)(ARGUMENTS);                                 \
    }

#define EDIT(object) ft_identifiers_note_edit(route.library, (ft_hid)object, false)
#define FREE(object) ft_identifiers_note_edit(route.library, (ft_hid)object, true)
/* Of two locations, one may be 0 for "the same as the other". */
#define EDIT_EITHER(object, other)                                                                 \
    EDIT((ft_hdf5_id(route.library, (ft_hid)object) ? object : other))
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
        int result = ((int (*)(PARAMETERS))route.function)(ARGUMENTS);                             \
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
    result = ((int (*)(PARAMETERS))route.function)(ARGUMENTS);
    if (ft_thread_duty.wrote_together)
        ft_pace_after_write(ft_thread_duty.wrote_together);
    return result;
}

GATE(H5open, (void)0)
GATE(H5Acreate1, EDIT(a))
GATE(H5Acreate2, EDIT(a))
GATE(H5Acreate_async, EDIT(d))
GATE(H5Acreate_by_name, EDIT(a))
GATE(H5Acreate_by_name_async, EDIT(d))
GATE(H5Adelete, EDIT(a))
GATE(H5Adelete_by_idx, EDIT(a))
GATE(H5Adelete_by_name, EDIT(a))
GATE(H5Arename, EDIT(a))
GATE(H5Arename_async, EDIT(d))
GATE(H5Arename_by_name, EDIT(a))
GATE(H5Arename_by_name_async, EDIT(d))
GATE(H5Awrite, EDIT(a))
GATE(H5Awrite_async, EDIT(d))
GATE(H5Dcreate1, EDIT(a))
GATE(H5Dcreate2, EDIT(a))
GATE(H5Dcreate_anon, EDIT(a))
GATE(H5Dcreate_async, EDIT(d))
GATE(H5Dextend, EDIT(a))
GATE(H5Dformat_convert, EDIT(a))
GATE(H5Dset_extent, RESIZE(a, b))
GATE(H5Dset_extent_async, RESIZE(d, e))
GATE(H5Dwrite_chunk, EDIT(a))
GATE(H5Fformat_convert, EDIT(a))
GATE(H5Fincrement_filesize, EDIT(a))
GATE(H5Gcreate1, EDIT(a))
GATE(H5Gcreate2, EDIT(a))
GATE(H5Gcreate_anon, EDIT(a))
GATE(H5Gcreate_async, EDIT(d))
GATE(H5Glink, EDIT(a))
GATE(H5Glink2, EDIT_EITHER(d, a))
GATE(H5Gmove, EDIT(a))
GATE(H5Gmove2, EDIT_EITHER(c, a))
GATE(H5Gset_comment, EDIT(a))
GATE(H5Gunlink, FREE(a))
GATE(H5Lcopy, EDIT_EITHER(c, a))
GATE(H5Lcreate_external, EDIT(c))
GATE(H5Lcreate_hard, EDIT_EITHER(c, a))
GATE(H5Lcreate_hard_async, EDIT_EITHER(f, d))
GATE(H5Lcreate_soft, EDIT(b))
GATE(H5Lcreate_soft_async, EDIT(e))
GATE(H5Lcreate_ud, EDIT(a))
GATE(H5Ldelete, FREE(a))
GATE(H5Ldelete_async, FREE(d))
GATE(H5Ldelete_by_idx, FREE(a))
GATE(H5Ldelete_by_idx_async, FREE(d))
GATE(H5Lmove, EDIT_EITHER(c, a))
GATE(H5Ocopy, EDIT(c))
GATE(H5Ocopy_async, EDIT(f))
GATE(H5Odecr_refcount, FREE(a))
GATE(H5Oincr_refcount, EDIT(a))
GATE(H5Olink, EDIT(a))
GATE(H5Oset_comment, EDIT(a))
GATE(H5Oset_comment_by_name, EDIT(a))
GATE(H5Rcreate, EDIT(b))
GATE(H5Tcommit1, EDIT(a))
GATE(H5Tcommit2, EDIT(a))
GATE(H5Tcommit_anon, EDIT(a))
GATE(H5Tcommit_async, EDIT(d))
GATE(H5Dread, (void)0)
GATE(H5Fcreate, (void)0)
GATE(H5Fopen, (void)0)
GATE(H5Pset_fapl_family, route.library->spreads_files = true)
GATE(H5Pset_fapl_multi, route.library->spreads_files = true)
GATE(H5Pset_fapl_split, route.library->spreads_files = true)
GATE(H5Pset_fapl_subfiling, route.library->spreads_files = true)
GATE(H5Pset_vol, ft_hdf5(route.library)->has_connector = true)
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
