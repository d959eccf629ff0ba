#include "shim/formats/library.h"

#include <stdlib.h>

#include "shim/core/lifetime.h"
#include "shim/core/rank.h"

static struct ft_library libraries[FT_MOST_LIBRARIES];
static _Atomic int count;

struct ft_library *ft_library_next(const struct ft_library *library)
{
    int number = library ? library->number + 1 : 0;

    return number < count ? &libraries[number] : NULL;
}

struct ft_library *ft_library_known_at(uintptr_t address)
{
    FT_EACH_LIBRARY(library)
    if (ft_object_holds(&library->object, address) &&
        (!library->linked.count || ft_symtab_holds(&library->linked, address)))
        return library;
    return NULL;
}

struct ft_library *ft_library_known_opener(uintptr_t address)
{
    struct ft_library *library = ft_library_known_at(address);

    if (!library || !library->format->opens_files_at)
        return library;
    return library->format->opens_files_at(&library->object, address) ? library : NULL;
}

void *ft_library_function(const struct ft_library *library, const char *name)
{
    return library->linked.count ? ft_symtab_function(&library->linked, name)
                                 : ft_object_symbol(&library->object, name);
}

/* Returns whether the program has a usable one in it. */
static bool load_from_program(struct ft_library *library)
{
    library->linked = ft_symtab_open(&library->object, library->format->linked_prefix);
    if (library->linked.count)
        library->format->load(library);
    ft_symtab_close(&library->linked);
    if (!library->usable)
        free(library->linked.functions);
    return library->usable;
}

void ft_library_add(const struct ft_library_format *format, const struct ft_object *object)
{
    struct ft_library *library;

    if (count == FT_MOST_LIBRARIES)
        return;
    library = &libraries[count];
    *library = (struct ft_library){
        .format = format, .object = *object, .number = count, .is_identified = !format->identify};
    if (object->path[0])
        format->load(library);
    else if (!load_from_program(library))
        return;
    count++;
    if (ft_rank_is_this_process()) /* the sentinel may have gone to sleep with nothing to flush */
        ft_slot_ring(ft_rank.slot);
}

void ft_library_note_use(struct ft_library *library)
{
    struct ft_thread *self = ft_threads_self();
    uint32_t bit = 1U << library->number;
    struct ft_thread *nobody = NULL;

    if (ft_thread_duty.is_sentinel || (self && (self->libraries_used & bit)))
        return;
    if (self && atomic_compare_exchange_strong(&library->first_user, &nobody, self))
        library->first_user_id = self->id;
    else
        library->many_users = true;
    if (self) {
        self->libraries_used |= bit;
        ft_lifetime_register();
    }
}

bool ft_library_prepare(struct ft_library *library)
{
    bool is_new = !library->is_identified;

    ft_library_note_use(library);
    library->is_identified = true;
    if (is_new)
        library->format->identify(library);
    return is_new;
}
