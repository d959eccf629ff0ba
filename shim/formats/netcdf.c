/* Flushing classic netCDF files (CDF-1, 2 and 5), which libnetcdf writes itself. The library is not
 * thread-safe, and its files are known only by the name that they were opened under. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "shim/core/rank.h"
#include "shim/formats/flushing.h"
#include "shim/formats/routes.h"

#define MARK "nc_inq_libvers"

#define CALLS(X)                                                                                   \
    X(int, count_NCList, void)                                                                     \
    X(int, nc_inq_format_extended, int, int *, int *)                                              \
    X(int, nc_inq_path, int, size_t *, char *)                                                     \
    X(int, nc_set_fill, int, int, int *)                                                           \
    X(int, nc_sync, int)

enum { ID_STEP = 1 << 16, MOST_IDS = 1 << 15, CLASSIC_MODEL = 1, SHARE = 0x800, NOT_VALID = -36 };

#define FIELD(type, name, ...) type (*name)(__VA_ARGS__);
static struct calls {
    CALLS(FIELD)
} calls_of[FT_MOST_LIBRARIES];

static void load(struct ft_library *library)
{
    struct calls *calls = &calls_of[library->number];

    library->usable = true;
#define REQUIRE(type, name, ...)                                                                   \
    library->usable &= (calls->name = ft_library_function(library, #name)) != NULL;
    CALLS(REQUIRE)
}

/* The rest of the library maps files, or writes Zarr. */
static bool opens_files_at(const struct ft_object *object, uintptr_t address)
{
    return ft_object_function_holds(object, "posixio_create", address) ||
           ft_object_function_holds(object, "posixio_open", address);
}

/* Fills NAME, of PATH_MAX bytes. */
static bool name_of(const struct calls *calls, int id, char *name)
{
    size_t length;

    return calls->nc_inq_path(id, &length, NULL) == 0 && length < PATH_MAX &&
           calls->nc_inq_path(id, NULL, name) == 0;
}

/* The identifier after ID, or with 0 the first; or 0. NAME, unless it is NULL, must be the file's.
 */
static int next_open(const struct calls *calls, int id, const char *name)
{
    int left = calls->count_NCList();
    char found[PATH_MAX];

    for (int index = 1; left > 0 && index < MOST_IDS; index++)
        if (name_of(calls, index * ID_STEP, found)) {
            if (index * ID_STEP > id && (!name || strcmp(found, name) == 0))
                return index * ID_STEP;
            left--;
        }
    return 0;
}

/* No call tells whether a file is writable. nc_set_fill looks at that before it refuses the mode.
 */
static bool is_writable_classic(const struct calls *calls, int id)
{
    int model = 0;
    int old;

    return calls->nc_inq_format_extended(id, &model, NULL) == 0 && model == CLASSIC_MODEL &&
           calls->nc_set_fill(id, -1, &old) == NOT_VALID;
}

static int descriptor_of(const struct ft_library *library, int id)
{
    const struct calls *calls = &calls_of[library->number];
    char name[PATH_MAX];

    if (!is_writable_classic(calls, id) || !name_of(calls, id, name))
        return -1;
    return ft_flushing_find(library, name, true);
}

static bool is_open_with_share(const struct ft_library *library, const char *name)
{
    const struct calls *calls = &calls_of[library->number];
    int mode = 0;

    for (int id = 0; !(mode & SHARE) && (id = next_open(calls, id, name));)
        calls->nc_inq_format_extended(id, NULL, &mode);
    return mode & SHARE;
}

/* In define mode, nc_sync refuses and changes nothing. */
static void flush(const struct ft_flushing *flushing)
{
    const struct calls *calls = &calls_of[flushing->library->number];

    for (int id = 0; (id = next_open(calls, id, NULL));) {
        int fd = descriptor_of(flushing->library, id);
        uint64_t writes = ft_files_writes();

        if (ft_flushing_take(flushing, fd, 0) && calls->nc_sync(id) == 0)
            ft_flushing_commit(fd, writes, FT_AUTHOR_FTSHIM, flushing->flags);
    }
}

const struct ft_library_format *ft_library_netcdf(void)
{
    static const struct ft_library_format format = {
        .kind = FT_KIND_NETCDF,
        .mark = MARK,
        .opens_files_at = opens_files_at,
        .load = load,
        .syncs_itself = is_open_with_share,
        .flush = flush,
        .keeps_failed_writes = true,
    };

    return &format;
}

/* The program's own flush. */
FT_EXPORT int nc_sync(int id)
{
    static struct ft_routes routes;
    void *next = ft_routes_find(&routes, MARK, __func__, FT_CALLER, NULL).function;
    const struct ft_library *library = ft_library_known_at((uintptr_t)next);
    bool is_followed = library && library->format == ft_library_netcdf() && library->usable;
    uint64_t writes = ft_files_writes();
    int result = ((int (*)(int))next)(id);
    int saved = errno;

    if (result == 0 && ft_rank.active && is_followed)
        ft_flushing_commit(descriptor_of(library, id), writes, FT_AUTHOR_PROGRAM, 0);
    errno = saved;
    return result;
}
