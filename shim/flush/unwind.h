/* Walking the stack of a thread that is standing still, with libunwind. Not for signal handlers. */
#pragma once

#include <signal.h>

#include "common/protocol.h"
#include "shim/arch/processor.h"

struct ft_stack {
    uintptr_t hdf5_frame; /* the innermost, or 0 */
    /* Where a signal interrupted it, if one did. In a trace only, and of the outermost. */
    const ucontext_t *interrupted;
    const siginfo_t *signal; /* only filled in for a handler that asks for it */
    bool outside_hdf5;       /* for certain: no part of the stack went unseen */
    bool in_locks; /* some frame is in the allocator or the loader, whose locks a flush needs */
};

/* False if libunwind is not installed. Every stack then counts as being in HDF5. */
bool ft_unwind_load(void);

/* Walks from CONTEXT, a signal handler's, or else from REGISTERS. TRACE may be NULL. */
struct ft_stack ft_unwind(const ucontext_t *context, const struct ft_registers *registers,
                          struct ft_trace *trace);
struct ft_stack ft_unwind_here(void);
