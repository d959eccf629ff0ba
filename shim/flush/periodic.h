/* Flushing for a healthy program that does not do so itself. */
#pragma once

#include "shim/formats/library.h"

/* One step of the sentinel's. With AT_ONCE, every file is due. Returns whether some flush still
 * waits for the program to make an MPI call. */
bool ft_periodic_step(bool at_once);

/* How long until the next step. Those of all ranks fall on the same ticks of the wall clock. */
int64_t ft_periodic_pause(void);

/* Flushes on the calling thread, which is about to make an MPI call that may never return. */
void ft_periodic_flush_here(void);

/* Whether no other thread can be in LIBRARY, or enter it, while the calling one does not return to
 * the program. */
bool ft_periodic_has_hdf5_to_itself(const struct ft_library *library);

/* Moves on the time from which flushing is AFFORDABLE again, for a flush that began at START. */
void ft_periodic_charge(_Atomic int64_t *affordable, int64_t start);

/* Flushes the `requested` files on the calling thread, which has just left a call of LIBRARY's. */
void ft_periodic_flush_requested(struct ft_library *library);
