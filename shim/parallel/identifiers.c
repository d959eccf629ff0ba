#include "shim/parallel/identifiers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MOST_DIMENSIONS 32

/* The MPI-IO driver's handle points to MPI's. Every other driver's points into a larger struct. */
static struct ft_parallel *behind(const struct ft_library *library, ft_hid file)
{
    void *address = NULL;
    ft_word handle;

    if (ft_hdf5(library)->H5Fget_vfd_handle(file, 0, &address) < 0 || !address)
        return NULL;
    memcpy(&handle, address, sizeof handle);
    return ft_parallel_find(handle);
}

static ft_hid search(const struct ft_parallel *parallel, unsigned types)
{
    const struct ft_library *library = parallel->open.library;
    ft_hid *objects = NULL;
    ssize_t count = ft_hdf5_list(library, types, &objects);
    ft_hid found = -1;

    for (ssize_t i = 0; i < count && found < 0; i++) {
        ft_hid file = ft_hdf5_id(library, ft_hdf5(library)->H5Iget_file_id(objects[i]));

        if (file >= 0 && behind(library, file) == parallel)
            found = file;
        else if (file >= 0)
            ft_hdf5(library)->H5Idec_ref(file);
    }
    free(objects);
    return found;
}

ft_hid ft_identifiers_of(const struct ft_parallel *parallel)
{
    ft_hid file = search(parallel, FT_H5F_OBJ_FILE);

    return file >= 0 ? file : search(parallel, FT_H5F_OBJ_IN_FILE);
}

static bool shrinks(const struct ft_library *library, ft_hid dataset, const uint64_t *sizes)
{
    ft_hid space = ft_hdf5_id(library, ft_hdf5(library)->H5Dget_space(dataset));
    uint64_t now[MOST_DIMENSIONS];
    int count = space < 0 ? 0 : ft_hdf5(library)->H5Sget_simple_extent_dims(space, now, NULL);
    bool any = false;

    for (int i = 0; i < count; i++)
        any |= sizes[i] < now[i];
    if (space >= 0)
        ft_hdf5(library)->H5Idec_ref(space);
    return any;
}

static void note(struct ft_library *library, ft_hid object, bool frees, const uint64_t *sizes)
{
    struct ft_parallel *parallel = NULL;
    struct ft_hdf5_errors errors;
    int saved = errno;
    ft_hid file;

    if (!ft_rank.parallel_files || !library->usable)
        return;
    errors = ft_hdf5_mute(library);
    file = ft_hdf5_id(library, ft_hdf5(library)->H5Iget_file_id(object));
    if (file >= 0) {
        parallel = behind(library, file);
        ft_hdf5(library)->H5Idec_ref(file);
    }
    frees |= parallel && sizes && shrinks(library, object, sizes);
    ft_hdf5_restore(library, errors);
    if (parallel) {
        ft_files_lock();
        parallel->shard.header.counts.changes++;
        parallel->open.edits++;
        parallel->open.frees += frees;
        ft_files_unlock();
    }
    errno = saved;
}

void ft_identifiers_note_edit(struct ft_library *library, ft_hid object, bool frees)
{
    note(library, object, frees, NULL);
}

void ft_identifiers_note_resize(struct ft_library *library, ft_hid dataset, const uint64_t *sizes)
{
    note(library, dataset, false, sizes);
}
