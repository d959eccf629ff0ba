/* The shim's handler takes the place of a fatal signal's default action, and of nothing else.
 * sigaction and signal are wrapped, so the program sees SIG_DFL there and can restore it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts standing in for SIGNAL. A handler that is already there gets EXTRA_FLAGS. */
void ft_dispositions_install(int signal, int extra_flags);

/* The program's sigaction and signal. */
int ft_dispositions_change(int signal, const struct sigaction *action, struct sigaction *old);
sighandler_t ft_dispositions_set(int signal, sighandler_t handler);

/* A handler of the program's may call HDF5, on any thread. So between these two, handlers wait.
 * The first returns false, and needs no second, if one is running already. */
bool ft_dispositions_bar_handlers(void);
void ft_dispositions_admit_handlers(void);

bool ft_dispositions_in_handler(void);

/* For a thread that jumps out of whatever handlers it is in. */
void ft_dispositions_leave_handlers(void);

/* Says where abort() is. A SIGABRT from there is fatal even if the program's handler returns. */
void ft_dispositions_locate_abort(uintptr_t start, size_t size);
