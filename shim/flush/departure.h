/* A rank that exits or finalizes with a parallel file open. HDF5 will close the file, which needs
 * every member. They may all be on their way, so the rank is let in. But if they are not, it waits
 * inside HDF5 for ever, and neither it nor its exit would ever count as a failure. */
#pragma once

#include "shim/parallel/parallel.h"

/* Call as the rank turns to go, with the STATUS of its exit, or 0. */
void ft_departure_begin(int status);

/* For the sentinel: declares a failed exit that HDF5 is holding up. Returns whether to look again
 * soon. */
bool ft_departure_watch(void);
