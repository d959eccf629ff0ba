/* The call with which a program flushes a classic netCDF file. */
#include "shim/core/rank.h"
#include "shim/files/file.h"
#include "shim/flush/durable.h"
#include "shim/hdf5/routes.h"

FT_EXPORT int nc_sync(int id)
{
    static struct ft_routes gate;
    void *next = ft_routes_find(&gate, FT_NETCDF_MARK, __func__, FT_CALLER).function;
    const struct ft_hdf5 *library = ft_hdf5_known_at((uintptr_t)next);
    uint64_t writes = ft_files_writes();
    int result = ((int (*)(int))next)(id);

    if (result == 0 && ft_rank.active && library && library->is_netcdf && library->usable)
        ft_durable_classic(library, id, writes);
    return result;
}
