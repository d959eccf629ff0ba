#include "shim/formats/routes.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static bool has_version(const struct ft_object *object, const char *name, const char *version)
{
    const char *defined = ft_object_version(object, name);

    return !version || (defined && strcmp(defined, version) == 0);
}

/* The definition that the loader would have bound CALLER to: a global one, or else its own. */
static void *bind_as_loader(const struct ft_object *caller, const char *name)
{
    const char *version = ft_object_version(caller, name);
    void *found = version ? dlvsym(RTLD_NEXT, name, version) : dlsym(RTLD_NEXT, name);
    void *handle = found || !caller->path[0] ? NULL : dlopen(caller->path, RTLD_LAZY | RTLD_NOLOAD);

    if (handle)
        found = version ? dlvsym(handle, name, version) : dlsym(handle, name);
    dlerror();
    return found;
}

static struct ft_route find_route(const char *mark, const char *name, uintptr_t address,
                                  struct ft_library *(*library_at)(uintptr_t address))
{
    struct ft_object libraries[FT_MOST_LIBRARIES];
    int count = ft_objects_defining(mark, libraries, FT_MOST_LIBRARIES);
    struct ft_object caller;
    struct ft_route route = {0};
    int chosen = 0;

    ft_object_at(address, &caller);
    if (count > 1)
        route.function = bind_as_loader(&caller, name);
    while (chosen < count - 1 &&
           !(route.function
                 ? ft_object_holds(&libraries[chosen], (uintptr_t)route.function)
                 : has_version(&libraries[chosen], name, ft_object_version(&caller, name))))
        chosen++;
    if (!route.function)
        route.function =
            count > 1 ? ft_object_symbol(&libraries[chosen], name) : ft_objects_resolve(name);
    route.library = count && library_at ? library_at(libraries[chosen].start) : NULL;
    route.start = caller.start;
    route.end = caller.end;
    return route;
}

struct ft_route ft_routes_find(struct ft_routes *known, const char *mark, const char *name,
                               uintptr_t caller,
                               struct ft_library *(*library_at)(uintptr_t address))
{
    int saved = errno;
    struct ft_route route;
    int place;

    for (int i = 0; i < known->reserved && i < FT_MOST_ROUTES; i++)
        if (caller < __atomic_load_n(&known->all[i].end, __ATOMIC_ACQUIRE) &&
            caller >= known->all[i].start)
            return known->all[i];
    route = find_route(mark, name, caller, library_at);
    if (route.end && known->reserved < FT_MOST_ROUTES &&
        (place = known->reserved++) < FT_MOST_ROUTES) {
        known->all[place] = (struct ft_route){route.start, 0, route.function, route.library};
        __atomic_store_n(&known->all[place].end, route.end, __ATOMIC_RELEASE);
    }
    errno = saved;
    return route;
}
