/* The program's HDF5 libraries. One process can hold several, and each has its own identifiers.
 *
 * A libnetcdf that has opened a classic file for writing counts as one that is not thread-safe, so
 * the same safe points hold for it. It has only the calls of FT_NETCDF_CALLS. */
#pragma once

#include "common/hdf5_calls.h"
#include "shim/core/threads.h"
#include "shim/lookup/symtab.h"

typedef int64_t ft_hid; /* HDF5 1.8 has only the lower half */

enum {
    FT_H5F_OBJ_FILE = 1,
    FT_H5F_OBJ_IN_FILE = 2 | 4 | 16, /* datasets, groups and attributes */
    FT_H5F_ANY_FILE = 0x1f,
    FT_H5F_ACC_RDWR = 1,
    FT_H5F_ACC_SWMR_WRITE = 0x20,
};

#define FT_NETCDF_CALLS(X)                                                                         \
    X(int, count_NCList, void)                                                                     \
    X(int, nc_inq_format_extended, int, int *, int *)                                              \
    X(int, nc_inq_path, int, size_t *, char *)                                                     \
    X(int, nc_set_fill, int, int, int *)                                                           \
    X(int, nc_sync, int)

struct ft_hdf5 {
    struct ft_object object;
    /* Of one that is linked into the program, its code. None of its calls passes through the shim.
     */
    struct ft_symtab linked;
    uint32_t bit;     /* in ft_thread.hdf5_used */
    uint32_t version; /* 1000 * major + minor */
    bool usable;      /* of a known version, with the calls that it needs */
    bool is_netcdf;
    bool thread_safe;
    struct ft_thread *_Atomic first_user;
    pid_t first_user_id;
    _Atomic bool many_users; /* as far as is seen */
    bool has_mounts;
    bool has_connector; /* the program has chosen one other than HDF5's own */
    bool spreads_files; /* it has chosen the family, split, multi or subfiling driver */
    int (*get_version)(unsigned *, unsigned *, unsigned *);
#define FT_HDF5_FIELD(type, name, ...) type (*name)(__VA_ARGS__);
    FT_HDF5_FLUSH_CALLS(FT_HDF5_FIELD)
    FT_HDF5_SHARED_CALLS(FT_HDF5_FIELD)
    FT_HDF5_OPTIONAL_CALLS(FT_HDF5_FIELD)
    FT_NETCDF_CALLS(FT_HDF5_FIELD)
};

/* An identifier that LIBRARY has returned, or that the program has passed to it. */
static inline ft_hid ft_hdf5_id(const struct ft_hdf5 *library, ft_hid identifier)
{
    return library->version && library->version < 1010 ? (int32_t)identifier : identifier;
}

static inline bool ft_hdf5_is_file(const struct ft_hdf5 *library, ft_hid identifier)
{
    return library && ft_hdf5_id(library, identifier) >> (library->version < 1010 ? 24 : 56) == 1;
}

/* The open objects of these TYPES, in an array that the caller frees. Returns their number. */
ssize_t ft_hdf5_list(const struct ft_hdf5 *library, unsigned types, ft_hid **objects);

#define FT_MOST_HDF5 8

/* The one after LIBRARY, or with NULL the first, of those found so far. */
struct ft_hdf5 *ft_hdf5_next(const struct ft_hdf5 *library);

#define FT_EACH_HDF5(library)                                                                      \
    for (struct ft_hdf5 *library = NULL; (library = ft_hdf5_next(library));)

#define FT_NETCDF_MARK "nc_inq_libvers"

/* The library whose code is at ADDRESS, or NULL. Of libnetcdf, only the code that opens classic
 * files for plain writes counts, and not that which maps them or writes Zarr. */
struct ft_hdf5 *ft_hdf5_at(uintptr_t address);
struct ft_hdf5 *ft_hdf5_known_at(uintptr_t address); /* of those found so far; signal-safe */

struct ft_hdf5 *ft_hdf5_known_opener(uintptr_t address); /* as ft_hdf5_at, and signal-safe */

/* Notes that the calling thread uses LIBRARY. */
void ft_hdf5_note_use(struct ft_hdf5 *library);

/* Called from inside LIBRARY when it opens a file for writing. Sets the version, which may make it
 * unusable. Returns true the first time. */
bool ft_hdf5_prepare(struct ft_hdf5 *library);

/* Between these two, the shim's calls print nothing and leave the program's error stack alone. */
struct ft_hdf5_errors {
    ft_hid stack;
    unsigned modern;
    void *printer;
    void *data;
};

struct ft_hdf5_errors ft_hdf5_set_errors_aside(const struct ft_hdf5 *library);
/* Enough before a call of the program's that clears the stack anyway. It allocates nothing. */
struct ft_hdf5_errors ft_hdf5_mute(const struct ft_hdf5 *library);
void ft_hdf5_restore(const struct ft_hdf5 *library, struct ft_hdf5_errors errors);

/* Calls WORK. In a thread-safe library it holds HDF5's own lock throughout, so that no other thread
 * sees what it opens. The caller has set its errors aside. */
void ft_hdf5_exclusively(const struct ft_hdf5 *library, void (*work)(const void *),
                         const void *argument);
