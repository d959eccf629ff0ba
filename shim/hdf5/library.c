#include "shim/hdf5/library.h"

#include <errno.h>

#include "common/log.h"
#include "shim/core/lifetime.h"

static struct ft_hdf5 libraries[FT_MOST_HDF5];
static _Atomic int count;

struct ft_hdf5 *ft_hdf5_next(const struct ft_hdf5 *library)
{
    long index = library ? library - libraries + 1 : 0;

    return index < count ? &libraries[index] : NULL;
}

struct ft_hdf5 *ft_hdf5_known_at(uintptr_t address)
{
    FT_EACH_HDF5 (library)
        if (ft_object_holds(&library->object, address))
            return library;
    return NULL;
}

static void load(struct ft_hdf5 *library, const struct ft_object *object)
{
    *library = (struct ft_hdf5){.object = *object, .bit = 1U << count, .usable = true};
#define RESOLVE(type, name, ...)                                                                   \
    library->usable &= (library->name = ft_object_symbol(object, #name)) != NULL;
    FT_HDF5_CALLS(RESOLVE)
    library->H5Eget_auto1 = ft_object_symbol(object, "H5Eget_auto1");
    library->H5Eset_auto1 = ft_object_symbol(object, "H5Eset_auto1");
}

struct ft_hdf5 *ft_hdf5_at(uintptr_t address)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct ft_hdf5 *library = ft_hdf5_known_at(address);
    struct ft_object object;
    int saved = errno;

    /* Calls within the program itself do not pass through the shim, so its flushes would be missed.
     */
    if (library || !ft_object_at(address, &object) || !object.path[0] ||
        !ft_object_symbol(&object, FT_HDF5_MARK))
        return library;
    ft_object_pin(&object);
    pthread_mutex_lock(&lock);
    library = ft_hdf5_known_at(address);
    if (!library && count < FT_MOST_HDF5) {
        library = &libraries[count];
        load(library, &object);
        count++;
    }
    pthread_mutex_unlock(&lock);
    errno = saved;
    return library;
}

void ft_hdf5_note_use(struct ft_hdf5 *library)
{
    struct ft_thread *self = ft_threads_self();
    struct ft_thread *nobody = NULL;

    if (ft_thread_duty.is_sentinel || (self && (self->hdf5_used & library->bit)))
        return;
    if (self && atomic_compare_exchange_strong(&library->first_user, &nobody, self))
        library->first_user_id = self->id;
    else
        library->many_users = true;
    if (self) {
        self->hdf5_used |= library->bit;
        ft_lifetime_register();
    }
}

/* These two calls only read constants, so HDF5 bears them from inside itself. */
static void identify(struct ft_hdf5 *library)
{
    int (*get_version)(unsigned *, unsigned *, unsigned *) =
        ft_object_symbol(&library->object, FT_HDF5_MARK);
    unsigned version[3] = {0};
    unsigned thread_safe = 0;

    get_version(&version[0], &version[1], &version[2]);
    library->version = 1000 * version[0] + version[1];
    library->usable &= library->version >= 1010 && library->version < 3000;
    library->thread_safe =
        library->usable && library->H5is_library_threadsafe(&thread_safe) >= 0 && thread_safe;
    if (!library->usable)
        ft_log_info("warning: %s is HDF5 %u.%u, which ftshim cannot flush; files that are open at "
                    "a failure will be copied as they are",
                    library->object.path, version[0], version[1]);
    ft_slot_ring(ft_rank.slot);
}

bool ft_hdf5_prepare(struct ft_hdf5 *library)
{
    bool is_new = !library->version;

    ft_hdf5_note_use(library);
    if (is_new)
        identify(library);
    return is_new;
}

struct ft_hdf5_errors ft_hdf5_hush(const struct ft_hdf5 *library)
{
    struct ft_hdf5_errors errors = {.stack = library->H5Eget_current_stack(), .modern = true};

    library->H5Eauto_is_v2(0, &errors.modern);
    if (errors.modern || !library->H5Eget_auto1) {
        library->H5Eget_auto2(0, &errors.printer, &errors.data);
        library->H5Eset_auto2(0, NULL, NULL);
    } else {
        library->H5Eget_auto1(&errors.printer, &errors.data);
        library->H5Eset_auto1(NULL, NULL);
    }
    return errors;
}

void ft_hdf5_restore(const struct ft_hdf5 *library, struct ft_hdf5_errors errors)
{
    if (errors.modern || !library->H5Eset_auto1)
        library->H5Eset_auto2(0, errors.printer, errors.data);
    else
        library->H5Eset_auto1(errors.printer, errors.data);
    if (errors.stack >= 0)
        library->H5Eset_current_stack(errors.stack);
}

struct errand {
    void (*work)(const void *);
    const void *argument;
};

static int run_errand(unsigned depth, const void *error, void *data)
{
    const struct errand *errand = data;

    (void)error;
    if (depth == 0)
        errand->work(errand->argument);
    return 0;
}

/* HDF5 keeps its lock while it calls back, and walking an error of our own is a way to be called
 * back that every version has. */
void ft_hdf5_exclusively(const struct ft_hdf5 *library, void (*work)(const void *),
                         const void *argument)
{
    unsigned intent;
    ft_hid stack;

    if (!library->thread_safe) {
        work(argument);
        return;
    }
    library->H5Fget_intent(-1, &intent);
    stack = library->H5Eget_current_stack();
    library->H5Ewalk2(stack, 0, run_errand, &(struct errand){work, argument});
    library->H5Eclose_stack(stack);
}
