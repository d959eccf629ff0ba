#include "shim/formats/hdf5_calls.h"

#include <stdlib.h>
#include <string.h>

struct ft_hdf5 *ft_hdf5(const struct ft_library *library)
{
    static struct ft_hdf5 all[FT_MOST_LIBRARIES];

    return &all[library->number];
}

ssize_t ft_hdf5_list(const struct ft_library *library, unsigned types, ft_hid **objects)
{
    ssize_t found = ft_hdf5(library)->H5Fget_obj_count(FT_H5F_ANY_FILE, types);

    *objects = found > 0 ? calloc(found, sizeof **objects) : NULL;
    found =
        *objects ? ft_hdf5(library)->H5Fget_obj_ids(FT_H5F_ANY_FILE, types, found, *objects) : 0;
    for (ssize_t i = library->version < 1010 ? found : 0; i-- > 0;) {
        int32_t narrow;

        memcpy(&narrow, (char *)*objects + i * sizeof narrow, sizeof narrow);
        (*objects)[i] = narrow;
    }
    return found;
}

struct ft_hdf5_errors ft_hdf5_set_errors_aside(const struct ft_library *library)
{
    ft_hid stack = ft_hdf5_id(library, ft_hdf5(library)->H5Eget_current_stack());
    struct ft_hdf5_errors errors = ft_hdf5_mute(library);

    errors.stack = stack;
    return errors;
}

struct ft_hdf5_errors ft_hdf5_mute(const struct ft_library *library)
{
    struct ft_hdf5_errors errors = {.stack = -1, .modern = true};

    ft_hdf5(library)->H5Eauto_is_v2(0, &errors.modern);
    if (errors.modern || !ft_hdf5(library)->H5Eget_auto1) {
        ft_hdf5(library)->H5Eget_auto2(0, &errors.printer, &errors.data);
        ft_hdf5(library)->H5Eset_auto2(0, NULL, NULL);
    } else {
        ft_hdf5(library)->H5Eget_auto1(&errors.printer, &errors.data);
        ft_hdf5(library)->H5Eset_auto1(NULL, NULL);
    }
    return errors;
}

void ft_hdf5_restore(const struct ft_library *library, struct ft_hdf5_errors errors)
{
    if (errors.modern || !ft_hdf5(library)->H5Eset_auto1)
        ft_hdf5(library)->H5Eset_auto2(0, errors.printer, errors.data);
    else
        ft_hdf5(library)->H5Eset_auto1(errors.printer, errors.data);
    if (errors.stack >= 0)
        ft_hdf5(library)->H5Eset_current_stack(errors.stack);
}

struct callback {
    void (*work)(const void *);
    const void *argument;
};

static int call_back(unsigned depth, const void *error, void *data)
{
    const struct callback *callback = data;

    (void)error;
    if (depth == 0)
        callback->work(callback->argument);
    return 0;
}

/* HDF5 keeps its lock while it calls back, and walking an error of our own is a way to be called
 * back that every version has. */
static void call_under_lock(const struct ft_library *library, struct callback callback)
{
    const struct ft_hdf5 *hdf5 = ft_hdf5(library);
    unsigned intent;
    ft_hid stack;

    hdf5->H5Fget_intent(-1, &intent);
    stack = ft_hdf5_id(library, hdf5->H5Eget_current_stack());
    hdf5->H5Ewalk2(stack, 0, call_back, &callback);
    hdf5->H5Eclose_stack(stack);
}

void ft_hdf5_exclusively(const struct ft_library *library, void (*work)(const void *),
                         const void *argument)
{
    struct ft_hdf5_errors errors = ft_hdf5_set_errors_aside(library);

    if (library->thread_safe)
        call_under_lock(library, (struct callback){work, argument});
    else
        work(argument);
    ft_hdf5_restore(library, errors);
}
