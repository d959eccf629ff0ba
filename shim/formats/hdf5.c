#include "shim/formats/hdf5.h"

#include <stdlib.h>

#include "common/log.h"
#include "shim/core/rank.h"
#include "shim/files/descriptors.h"
#include "shim/formats/flushing.h"

static bool defines(const void *library, const char *name)
{
    return ft_library_function(library, name) != NULL;
}

static void load(struct ft_library *library)
{
    struct ft_hdf5 *hdf5 = ft_hdf5(library);

    library->usable = !ft_hdf5_missing_call(library->linked.count, defines, library);
#define RESOLVE(type, name, ...) hdf5->name = ft_library_function(library, #name);
    FT_HDF5_FLUSH_CALLS(RESOLVE)
    FT_HDF5_SHARED_CALLS(RESOLVE)
    FT_HDF5_OPTIONAL_CALLS(RESOLVE)
    hdf5->get_version = ft_library_function(library, FT_HDF5_MARK);
}

/* These two calls only read constants, so HDF5 bears them from inside itself. */
static void identify(struct ft_library *library)
{
    unsigned version[3] = {0};
    unsigned thread_safe = 0;

    ft_hdf5(library)->get_version(&version[0], &version[1], &version[2]);
    library->version = 1000 * version[0] + version[1];
    library->usable &= library->version >= 1008 && library->version < 3000;
    library->thread_safe = library->usable && ft_hdf5(library)->H5is_library_threadsafe &&
                           ft_hdf5(library)->H5is_library_threadsafe(&thread_safe) >= 0 &&
                           thread_safe;
    if (!library->usable)
        ft_log_info("warning: %s is HDF5 %u.%u, which ftshim cannot flush; files that are open at "
                    "a failure will be copied as they are",
                    library->object.path, version[0], version[1]);
}

/* The default driver's handle points to its descriptor. Others' point to a pointer, whose low half
 * is no descriptor of a protected file. */
static int descriptor_by_handle(const struct ft_library *library, ft_hid file)
{
    void *handle = NULL;

    if (library->spreads_files || ft_hdf5(library)->H5Fget_vfd_handle(file, 0, &handle) < 0 ||
        !handle)
        return -1;
    return *(int *)handle;
}

static bool has_parallel_file(void)
{
    bool has = false;

    ft_files_lock();
    FT_EACH_FILE (file)
        has |= file->mpi_handle != 0;
    ft_files_unlock();
    return has;
}

/* Only the core driver, whose handle is its memory, needs the name. That is no guide while a
 * parallel file is open, which could have the same name in another directory. */
static int descriptor_of(const struct ft_library *library, ft_hid file)
{
    int fd = descriptor_by_handle(library, file);
    char name[PATH_MAX];

    if (ft_descriptors_file(fd) || has_parallel_file())
        return fd;
    if (ft_hdf5(library)->H5Fget_name(file, name, sizeof name) <= 0)
        return -1;
    return ft_flushing_find(library, name, false);
}

int ft_hdf5_locate(struct ft_library *library, ft_hid object, uint64_t *swmr_length)
{
    struct ft_hdf5_errors errors = ft_hdf5_set_errors_aside(library);
    ft_hid file = ft_hdf5_id(library, ft_hdf5(library)->H5Iget_file_id(object));
    int fd = file < 0 ? -1 : descriptor_of(library, file);
    unsigned intent;

    *swmr_length = 0;
    if (fd >= 0 && ft_hdf5(library)->H5Fget_intent(file, &intent) >= 0 &&
        (intent & FT_H5F_ACC_SWMR_WRITE))
        ft_hdf5(library)->H5Fget_filesize(file, swmr_length);
    if (file >= 0)
        ft_hdf5(library)->H5Idec_ref(file);
    ft_hdf5_restore(library, errors);
    return fd;
}

/* A static HDF5 that lacks the call to ask with lacks the one that sets a page buffer too. */
static bool has_page_buffer(const struct ft_library *library, ft_hid file)
{
    size_t bytes = 1;
    unsigned shares[2];
    ft_hid access;

    if (!ft_hdf5(library)->H5Pget_page_buffer_size)
        return false;
    access = ft_hdf5(library)->H5Pclose
                 ? ft_hdf5_id(library, ft_hdf5(library)->H5Fget_access_plist(file))
                 : -1;
    if (access >= 0) {
        ft_hdf5(library)->H5Pget_page_buffer_size(access, &bytes, &shares[0], &shares[1]);
        ft_hdf5(library)->H5Pclose(access);
    }
    return bytes != 0;
}

/* Plain flushes corrupt a file with a page buffer, and bloat a SWMR file. */
static uint32_t hazards_of(const struct ft_library *library, ft_hid file, unsigned intent)
{
    return (has_page_buffer(library, file) ? FT_RECORD_UNFLUSHED_PAGE_BUFFER : 0) |
           (intent & FT_H5F_ACC_SWMR_WRITE ? FT_RECORD_UNFLUSHED_SWMR : 0);
}

static void flush_and_commit(const struct ft_flushing *flushing, ft_hid object, int fd)
{
    uint64_t writes = ft_files_writes();

    if (ft_hdf5(flushing->library)->H5Fflush(object, 0) >= 0)
        ft_flushing_commit(fd, writes, FT_AUTHOR_FTSHIM, flushing->flags);
    else
        ft_log_debug("rank %d could not flush descriptor %d", ft_rank.number, fd);
}

static void flush_file(const struct ft_flushing *flushing, ft_hid file)
{
    const struct ft_library *library = flushing->library;
    int fd = descriptor_of(library, file);
    unsigned intent = 0;

    if (ft_flushing_wants(flushing, fd) && ft_hdf5(library)->H5Fget_intent(file, &intent) >= 0 &&
        (intent & FT_H5F_ACC_RDWR) &&
        ft_flushing_take(flushing, fd, hazards_of(library, file, intent)))
        flush_and_commit(flushing, file, fd);
}

/* A static HDF5 may lack the call that leads from an object to its file. The file is then known
 * only by its name, and cannot be asked whether a healthy job would bear a flush. */
static void flush_file_of(const struct ft_flushing *flushing, ft_hid object)
{
    const struct ft_library *library = flushing->library;
    char name[PATH_MAX];

    if (ft_hdf5(library)->H5Iget_file_id && ft_hdf5(library)->H5Idec_ref) {
        ft_hid file = ft_hdf5_id(library, ft_hdf5(library)->H5Iget_file_id(object));

        if (file >= 0) {
            flush_file(flushing, file);
            ft_hdf5(library)->H5Idec_ref(file);
        }
    } else if (!flushing->healthy && ft_hdf5(library)->H5Fget_name(object, name, sizeof name) > 0) {
        int fd = ft_flushing_find(library, name, false);

        if (ft_flushing_take(flushing, fd, 0))
            flush_and_commit(flushing, object, fd);
    }
}

static void flush_through(const struct ft_flushing *flushing, unsigned types)
{
    const struct ft_library *library = flushing->library;
    ft_hid *objects = NULL;
    ssize_t count = ft_flushing_wants_any(flushing) ? ft_hdf5_list(library, types, &objects) : 0;

    for (ssize_t i = 0; i < count; i++)
        if (types == FT_H5F_OBJ_FILE)
            flush_file(flushing, objects[i]);
        else if (ft_flushing_wants_any(flushing))
            flush_file_of(flushing, objects[i]);
    free(objects);
}

/* A file stays open, with no identifier of its own, while an object in it does. */
static void flush(const struct ft_flushing *flushing)
{
    flush_through(flushing, FT_H5F_OBJ_FILE);
    flush_through(flushing, FT_H5F_OBJ_IN_FILE);
}

const struct ft_library_format *ft_library_hdf5(void)
{
    static const struct ft_library_format format = {
        .kind = FT_KIND_HDF5,
        .mark = FT_HDF5_MARK,
        .linked_prefix = "H5",
        .load = load,
        .identify = identify,
        .exclusively = ft_hdf5_exclusively,
        .flush = flush,
    };

    return &format;
}
