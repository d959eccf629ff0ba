/* Calling the program's HDF5, without the program noticing. Each LIBRARY here is an HDF5. */
#pragma once

#include "common/hdf5_calls.h"
#include "shim/formats/library.h"

typedef int64_t ft_hid; /* HDF5 1.8 has only the lower half */

enum {
    FT_H5F_OBJ_FILE = 1,
    FT_H5F_OBJ_IN_FILE = 2 | 4 | 16, /* datasets, groups and attributes */
    FT_H5F_ANY_FILE = 0x1f,
    FT_H5F_ACC_RDWR = 1,
    FT_H5F_ACC_SWMR_WRITE = 0x20,
};

struct ft_hdf5 {
    bool has_mounts;
    bool has_connector; /* the program has chosen one other than HDF5's own */
    int (*get_version)(unsigned *, unsigned *, unsigned *);
#define FT_HDF5_FIELD(type, name, ...) type (*name)(__VA_ARGS__);
    FT_HDF5_FLUSH_CALLS(FT_HDF5_FIELD)
    FT_HDF5_SHARED_CALLS(FT_HDF5_FIELD)
    FT_HDF5_OPTIONAL_CALLS(FT_HDF5_FIELD)
};

struct ft_hdf5 *ft_hdf5(const struct ft_library *library);

/* An identifier that LIBRARY has returned, or that the program has passed to it. */
static inline ft_hid ft_hdf5_id(const struct ft_library *library, ft_hid identifier)
{
    return library->version && library->version < 1010 ? (int32_t)identifier : identifier;
}

static inline bool ft_hdf5_is_file(const struct ft_library *library, ft_hid identifier)
{
    return library && ft_hdf5_id(library, identifier) >> (library->version < 1010 ? 24 : 56) == 1;
}

/* The open objects of these TYPES, in an array that the caller frees. Returns their number. */
ssize_t ft_hdf5_list(const struct ft_library *library, unsigned types, ft_hid **objects);

struct ft_hdf5_errors {
    ft_hid stack;
    unsigned modern;
    void *printer;
    void *data;
};

/* Until ft_hdf5_restore, the shim's calls print nothing and leave the program's error stack alone.
 */
struct ft_hdf5_errors ft_hdf5_set_errors_aside(const struct ft_library *library);
/* Enough before a call of the program's that clears the stack anyway. It allocates nothing. */
struct ft_hdf5_errors ft_hdf5_mute(const struct ft_library *library);
void ft_hdf5_restore(const struct ft_library *library, struct ft_hdf5_errors errors);

/* Calls WORK with the errors set aside. A thread-safe library's own lock is held throughout, so
 * that no other thread sees what WORK opens. */
void ft_hdf5_exclusively(const struct ft_library *library, void (*work)(const void *),
                         const void *argument);
