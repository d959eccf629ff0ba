#include "shim/hdf5/library.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
        if (ft_object_holds(&library->object, address) &&
            (!library->linked.count || ft_symtab_holds(&library->linked, address)))
            return library;
    return NULL;
}

static bool opens_classic(const struct ft_object *object, uintptr_t address)
{
    return ft_object_function_holds(object, "posixio_create", address) ||
           ft_object_function_holds(object, "posixio_open", address);
}

struct ft_hdf5 *ft_hdf5_known_opener(uintptr_t address)
{
    struct ft_hdf5 *library = ft_hdf5_known_at(address);

    return library && library->is_netcdf && !opens_classic(&library->object, address) ? NULL
                                                                                      : library;
}

static void *function_of(const struct ft_hdf5 *library, const char *name)
{
    return library->linked.count ? ft_symtab_function(&library->linked, name)
                                 : ft_object_symbol(&library->object, name);
}

static bool defines(const void *library, const char *name)
{
    return function_of(library, name) != NULL;
}

static void load(struct ft_hdf5 *library, const struct ft_object *object, struct ft_symtab linked)
{
    *library = (struct ft_hdf5){.object = *object, .linked = linked, .bit = 1U << count};
    library->usable = !ft_hdf5_missing_call(linked.count, defines, library);
#define RESOLVE(type, name, ...) library->name = function_of(library, #name);
    FT_HDF5_FLUSH_CALLS(RESOLVE)
    FT_HDF5_SHARED_CALLS(RESOLVE)
    FT_HDF5_OPTIONAL_CALLS(RESOLVE)
    library->get_version = function_of(library, FT_HDF5_MARK);
}

static void load_netcdf(struct ft_hdf5 *library, const struct ft_object *object)
{
    *library = (struct ft_hdf5){
        .object = *object, .bit = 1U << count, .version = 1, .usable = true, .is_netcdf = true};
#define REQUIRE(type, name, ...)                                                                   \
    library->usable &= (library->name = function_of(library, #name)) != NULL;
    FT_NETCDF_CALLS(REQUIRE)
}

/* The sentinel may have gone to sleep with nothing to flush. */
static void admit_loaded(void)
{
    count++;
    if (ft_rank_is_this_process())
        ft_slot_ring(ft_rank.slot);
}

/* The program's own flushes are then unseen, so with FTSHIM_COMMITS=program it is no help. */
static void load_linked(const struct ft_object *program)
{
    static bool looked;
    struct ft_symtab symtab;

    if (looked || ft_rank.job->settings.commits == FT_COMMITS_PROGRAM)
        return;
    looked = true;
    symtab = ft_symtab_open(program, "H5");
    if (symtab.count)
        load(&libraries[count], program, symtab);
    ft_symtab_close(&symtab);
    if (symtab.count && libraries[count].usable)
        admit_loaded();
    else
        free(symtab.functions);
}

struct ft_hdf5 *ft_hdf5_at(uintptr_t address)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct ft_hdf5 *library = ft_hdf5_known_opener(address);
    struct ft_object object;
    int saved = errno;

    if (library || !ft_object_at(address, &object) ||
        (object.path[0] && !ft_object_symbol(&object, FT_HDF5_MARK) &&
         !opens_classic(&object, address)))
        return library;
    ft_object_pin(&object);
    pthread_mutex_lock(&lock);
    if (!ft_hdf5_known_at(address) && count < FT_MOST_HDF5) {
        if (object.path[0] && !ft_object_symbol(&object, FT_HDF5_MARK)) {
            load_netcdf(&libraries[count], &object);
            admit_loaded();
        } else if (object.path[0]) {
            load(&libraries[count], &object, (struct ft_symtab){0});
            admit_loaded();
        } else {
            load_linked(&object);
        }
    }
    pthread_mutex_unlock(&lock);
    errno = saved;
    return ft_hdf5_known_at(address);
}

ssize_t ft_hdf5_list(const struct ft_hdf5 *library, unsigned types, ft_hid **objects)
{
    ssize_t found = library->H5Fget_obj_count(FT_H5F_ANY_FILE, types);

    *objects = found > 0 ? calloc(found, sizeof **objects) : NULL;
    found = *objects ? library->H5Fget_obj_ids(FT_H5F_ANY_FILE, types, found, *objects) : 0;
    for (ssize_t i = library->version < 1010 ? found : 0; i-- > 0;) {
        int32_t narrow;

        memcpy(&narrow, (char *)*objects + i * sizeof narrow, sizeof narrow);
        (*objects)[i] = narrow;
    }
    return found;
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
    unsigned version[3] = {0};
    unsigned thread_safe = 0;

    library->get_version(&version[0], &version[1], &version[2]);
    library->version = 1000 * version[0] + version[1];
    library->usable &= library->version >= 1008 && library->version < 3000;
    library->thread_safe = library->usable && library->H5is_library_threadsafe &&
                           library->H5is_library_threadsafe(&thread_safe) >= 0 && thread_safe;
    if (!library->usable)
        ft_log_info("warning: %s is HDF5 %u.%u, which ftshim cannot flush; files that are open at "
                    "a failure will be copied as they are",
                    library->object.path, version[0], version[1]);
}

bool ft_hdf5_prepare(struct ft_hdf5 *library)
{
    bool is_new = !library->version;

    ft_hdf5_note_use(library);
    if (is_new)
        identify(library);
    return is_new;
}

struct ft_hdf5_errors ft_hdf5_set_errors_aside(const struct ft_hdf5 *library)
{
    ft_hid stack = ft_hdf5_id(library, library->H5Eget_current_stack());
    struct ft_hdf5_errors errors = ft_hdf5_mute(library);

    errors.stack = stack;
    return errors;
}

struct ft_hdf5_errors ft_hdf5_mute(const struct ft_hdf5 *library)
{
    struct ft_hdf5_errors errors = {.stack = -1, .modern = true};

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
    stack = ft_hdf5_id(library, library->H5Eget_current_stack());
    library->H5Ewalk2(stack, 0, call_back, &(struct callback){work, argument});
    library->H5Eclose_stack(stack);
}
