#include "shim/hdf5/netcdf.h"

#include <limits.h>
#include <string.h>

enum { ID_STEP = 1 << 16, MOST_IDS = 1 << 15, CLASSIC_MODEL = 1, SHARE = 0x800, NOT_VALID = -36 };

static bool name_of(const struct ft_hdf5 *library, int id, char *name)
{
    size_t length;

    return library->nc_inq_path(id, &length, NULL) == 0 && length < PATH_MAX &&
           library->nc_inq_path(id, NULL, name) == 0;
}

int ft_netcdf_next(const struct ft_hdf5 *library, int id, const char *name)
{
    int left = library->count_NCList();
    char found[PATH_MAX];

    for (int index = 1; left > 0 && index < MOST_IDS; index++)
        if (name_of(library, index * ID_STEP, found)) {
            if (index * ID_STEP > id && (!name || strcmp(found, name) == 0))
                return index * ID_STEP;
            left--;
        }
    return 0;
}

/* No call tells whether a file is writable. This one looks at that before it refuses the mode. */
bool ft_netcdf_name_of_writable(const struct ft_hdf5 *library, int id, char *name)
{
    int model = 0;
    int old;

    return library->nc_inq_format_extended(id, &model, NULL) == 0 && model == CLASSIC_MODEL &&
           library->nc_set_fill(id, -1, &old) == NOT_VALID && name_of(library, id, name);
}

bool ft_netcdf_is_shared(const struct ft_hdf5 *library, const char *name)
{
    int mode = 0;

    for (int id = 0; !(mode & SHARE) && (id = ft_netcdf_next(library, id, name));)
        library->nc_inq_format_extended(id, NULL, &mode);
    return mode & SHARE;
}
