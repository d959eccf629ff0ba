/* The last flush of a parallel file, by member 0 alone. Every member holds the same dirty metadata,
 * and HDF5 caches no raw data. So HDF5 is told to have member 0 write it all, and the shim answers
 * in MPI's place. Nothing goes to the file itself: the rescue decides whether the flush fits what
 * the other members have written. */
#pragma once

#include "shim/parallel/parallel.h"

/* Every thread must be outside HDF5. The first leaves HDF5 believing in writes that never were, so
 * the file is fenced. The second is made by a copy of the process, and changes nothing here. It
 * fails in a process that has pinned memory. */
void ft_alone_flush(struct ft_parallel *parallel);
bool ft_alone_flush_copy(struct ft_parallel *parallel);

/* For the wrappers, on a thread that is alone. The second abandons the flush. */
int ft_alone_answer(const char *call, const ft_word *arguments);
int ft_alone_refuse(void);
