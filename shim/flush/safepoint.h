/* Getting the program's threads to stand still where none is inside HDF5. For the sentinel. */
#pragma once

#include "shim/core/threads.h"
#include "shim/flush/unwind.h"

/* After a failure: stops every thread, by signal if it makes no MPI call within PATIENCE. False if
 * HDF5 cannot be entered. The threads stay stopped either way. */
bool ft_safepoint_stop_all(int64_t patience);
void ft_safepoint_resume_all(void);

/* In a healthy job, which is never signalled: asks THREAD to wait at its next MPI call. True once
 * it is in or at one, made from outside HDF5. Call again until then, and release it afterwards. */
bool ft_safepoint_hold(struct ft_thread *thread, bool briefly);
void ft_safepoint_release(struct ft_thread *thread);

/* Records where THREAD is, in native and in Python FRAMES. If that takes a signal, it stays
 * stopped. */
struct ft_stack ft_safepoint_trace(struct ft_thread *thread, struct ft_trace *trace,
                                   struct ft_fields *frames);

/* Whether HDF5's clean-up would now run in the middle of an HDF5 call. For an exiting thread. */
bool ft_safepoint_hdf5_may_be_busy(struct ft_thread *self);
