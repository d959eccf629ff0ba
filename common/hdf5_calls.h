/* The calls that the shim makes in a program's HDF5, by the step that needs them. A linker leaves
 * out of a static HDF5 whatever the program does not use, so no step asks for more than it needs.
 * Each list is of X(result type, name, parameter types...). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define FT_HDF5_MARK "H5get_libversion" /* a symbol that only HDF5 itself defines */

/* To flush a serial file, and leave the program's error stack as it was. */
#define FT_HDF5_FLUSH_CALLS(X)                                                                     \
    X(int, H5Eauto_is_v2, ft_hid, unsigned *)                                                      \
    X(int, H5Eclose_stack, ft_hid)                                                                 \
    X(int, H5Eget_auto2, ft_hid, void **, void **)                                                 \
    X(ft_hid, H5Eget_current_stack, void)                                                          \
    X(int, H5Eset_auto2, ft_hid, void *, void *)                                                   \
    X(int, H5Eset_current_stack, ft_hid)                                                           \
    X(int, H5Ewalk2, ft_hid, int, int (*)(unsigned, const void *, void *), void *)                 \
    X(int, H5Fflush, ft_hid, int)                                                                  \
    X(ft_hid, H5Fget_access_plist, ft_hid)                                                         \
    X(int, H5Fget_intent, ft_hid, unsigned *)                                                      \
    X(ssize_t, H5Fget_name, ft_hid, char *, size_t)                                                \
    X(ssize_t, H5Fget_obj_count, ft_hid, unsigned)                                                 \
    X(ssize_t, H5Fget_obj_ids, ft_hid, unsigned, size_t, ft_hid *)                                 \
    X(int, H5Fget_vfd_handle, ft_hid, ft_hid, void **)

/* To follow the program's own flushes, and parallel files. Only a shared HDF5 is asked for these,
 * since the calls of a static one are not seen. */
#define FT_HDF5_SHARED_CALLS(X)                                                                    \
    X(ft_hid, H5Dget_space, ft_hid)                                                                \
    X(int, H5Fget_filesize, ft_hid, uint64_t *)                                                    \
    X(int, H5Fget_mdc_config, ft_hid, void *)                                                      \
    X(int, H5Fget_mdc_size, ft_hid, size_t *, size_t *, size_t *, int *)                           \
    X(int, H5Fset_mdc_config, ft_hid, void *)                                                      \
    X(int, H5Idec_ref, ft_hid)                                                                     \
    X(ft_hid, H5Iget_file_id, ft_hid)                                                              \
    X(int, H5Sget_simple_extent_dims, ft_hid, uint64_t *, uint64_t *)

/* These are not in every version or build. */
#define FT_HDF5_OPTIONAL_CALLS(X)                                                                  \
    X(int, H5Eget_auto1, void **, void **)                                                         \
    X(int, H5Eset_auto1, void *, void *)                                                           \
    X(int, H5Pclose, ft_hid)                                                                       \
    X(int, H5Pget_page_buffer_size, ft_hid, size_t *, unsigned *, unsigned *)                      \
    X(int, H5is_library_threadsafe, unsigned *)

/* The first call that an HDF5 lacks for its files to be flushed, or NULL. The shim and `ftshim
 * doctor` both decide by this. DEFINES says whether LIBRARY has a function of that name. */
static inline const char *
ft_hdf5_missing_call(bool is_static, bool (*defines)(const void *library, const char *name),
                     const void *library)
{
#define FT_HDF5_CALL_NAME(type, name, ...) #name,
    static const char *const of_all[] = {
        FT_HDF5_MARK,
        FT_HDF5_FLUSH_CALLS(FT_HDF5_CALL_NAME) NULL
    };
    static const char *const of_shared[] = { FT_HDF5_SHARED_CALLS(FT_HDF5_CALL_NAME) NULL };

    for (const char *const *name = of_all; *name; name++)
        if (!defines(library, *name))
            return *name;
    for (const char *const *name = of_shared; !is_static && *name; name++)
        if (!defines(library, *name))
            return *name;
    return NULL;
}
