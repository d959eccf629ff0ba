/* The C++ exception that is unwinding the main thread, as when a destructor waits in MPI.
 *
 * Standing in for the runtime's throw would cost every program, and go wrong in one that has two
 * runtimes. But the code that runs destructors keeps the exception's address in order to go on
 * unwinding, so it can be found on the stack. */
#pragma once

#include "shim/core/threads.h"

/* Call on the main thread. */
void ft_thrown_watch(void);

/* Fills in EXCEPTION, as ft_words has it, if there is one. THREAD is inside an MPI call. */
void ft_thrown_read(const struct ft_thread *thread, struct ft_fields *exception);
