#include "shim/formats/recognise.h"

#include <errno.h>

#include "shim/core/rank.h"

#define FORMAT(NAME, name, number)
#define LIBRARY(name) const struct ft_library_format *ft_library_##name(void);
#include "store/formats/formats.def"
#undef LIBRARY

#define LIBRARY(name) ft_library_##name,
static const struct ft_library_format *(*const formats[])(void) = {
#include "store/formats/formats.def"
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const struct ft_library_format *format_of(const struct ft_object *object, uintptr_t address)
{
    for (size_t i = 0; i < FT_COUNT(formats); i++) {
        const struct ft_library_format *format = formats[i]();

        if (ft_object_symbol(object, format->mark) &&
            (!format->opens_files_at || format->opens_files_at(object, address)))
            return format;
    }
    return NULL;
}

/* The program's own flushes are unseen in a library that is linked into it. So with
 * FTSHIM_COMMITS=program, finding one is no help. */
static void search_program(const struct ft_object *program)
{
    static bool has_searched;

    if (has_searched || ft_rank.job->settings.commits == FT_COMMITS_PROGRAM)
        return;
    has_searched = true;
    for (size_t i = 0; i < FT_COUNT(formats); i++)
        if (formats[i]()->linked_prefix)
            ft_library_add(formats[i](), program);
}

struct ft_library *ft_library_at(uintptr_t address)
{
    struct ft_library *library = ft_library_known_opener(address);
    const struct ft_library_format *format = NULL;
    struct ft_object object;
    int saved = errno;

    if (library || !ft_object_at(address, &object))
        return library;
    if (object.path[0] && !(format = format_of(&object, address)))
        return NULL;
    ft_object_pin(&object);
    pthread_mutex_lock(&lock);
    if (!format)
        search_program(&object);
    else if (!ft_library_known_at(address))
        ft_library_add(format, &object);
    pthread_mutex_unlock(&lock);
    errno = saved;
    return ft_library_known_at(address);
}
