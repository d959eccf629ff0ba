/* Classic netCDF files (CDF-1, 2 and 5), which libnetcdf writes itself. They are known by the name
 * that they were opened under. No other thread may be in the library. */
#pragma once

#include "shim/hdf5/library.h"

/* The identifier after ID, or with 0 the first, that is open under NAME if that is not NULL; or 0.
 */
int ft_netcdf_next(const struct ft_hdf5 *library, int id, const char *name);

/* Fills NAME, of PATH_MAX bytes. False unless ID is a classic file that is open for writing. */
bool ft_netcdf_name_of_writable(const struct ft_hdf5 *library, int id, char *name);

/* Whether a file of that name is open with NC_SHARE, and so is kept readable by each call. It may
 * be one that is just being opened. */
bool ft_netcdf_is_shared(const struct ft_hdf5 *library, const char *name);
