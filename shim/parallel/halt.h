/* What a failure means for a rank's parallel files. The rank stops writing, and says in each shard
 * how far it has got. Whichever host rescues a file goes by that. */
#pragma once

#include "shim/parallel/parallel.h"

/* Takes the files' lock, once the rank is not stopped. False if the file must not change. */
bool ft_halt_lock(const struct ft_parallel *parallel);

/* For the sentinel. If the rank is ENDING, it will never be resumed. */
void ft_halt_stop(bool outside_hdf5, bool ending);
void ft_halt_resume(void);

/* Says that this rank is on its way out, where HDF5 will close its files. */
void ft_halt_announce_leaving(void);
/* Whether every member of PARALLEL has said so, or does within a moment. */
bool ft_halt_all_are_leaving(const struct ft_parallel *parallel);

/* After that, with every thread outside HDF5: the last flushes. */
void ft_halt_flush(bool ending);
