/* The shim's handler takes the place of a fatal signal's default action, and of nothing else.
 * sigaction and signal are wrapped, so the program sees SIG_DFL there and can restore it. */
#pragma once

#include <ucontext.h>

#include "store/base.h"

/* Starts standing in for SIGNAL. A handler that is already there gets EXTRA_FLAGS. */
void ft_dispositions_install(int signal, int extra_flags);

/* A handler of the program's may call HDF5, on any thread. So between these two, handlers wait.
 * The first returns false, and needs no second, if one is running already. */
bool ft_dispositions_bar_handlers(void);
void ft_dispositions_admit_handlers(void);

bool ft_dispositions_in_handler(void);

/* For a thread that jumps out of whatever handlers it is in. */
void ft_dispositions_leave_handlers(void);

/* Where abort() is. A SIGABRT from there is fatal even if the program's handler returns. */
extern uintptr_t ft_dispositions_abort_start;
extern uintptr_t ft_dispositions_abort_end;

bool ft_dispositions_in_abort(const ucontext_t *context);
