/* The other files that an HDF5 object names. */
#pragma once

#include <hdf5.h>
#include <stdbool.h>

/* A virtual dataset's NAME may have %b for a number. */
typedef void ft_refer(const char *name, bool is_storage);

/* What cannot be read here is no sign of damage, so this raises no error. */
void ft_references_list(hid_t object, H5O_type_t type, ft_refer *refer);
