/* Flushing the serial files of the program's HDF5. */
#pragma once

#include "shim/formats/hdf5_calls.h"

/* The descriptor of OBJECT's file, or -1. For a SWMR file, *SWMR_LENGTH is what HDF5 has allocated
 * of it; for others it is 0. */
int ft_hdf5_locate(struct ft_library *library, ft_hid object, uint64_t *swmr_length);
