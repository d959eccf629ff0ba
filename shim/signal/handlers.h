/* The shim's signal handlers. They only record and wait: the sentinel does the unwinding. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Whether SIGNAL ends a process by default, and is one that the shim stands in for. */
bool ft_handler_watches(int signal);

/* Whether a thread gets SIGNAL for what it did itself. */
bool ft_handler_is_for_fault(int signal);

/* Stands in for the default action. */
void ft_handler_fatal(int signal, siginfo_t *info, void *context);

/* Shows the sentinel where this thread is, and stays there if asked to. */
void ft_handler_park(int signal, siginfo_t *info, void *context);

/* The sentinel's own last act, if it crashes. Set once, before it starts. */
void ft_handler_on_sentinel_crash(void (*last_act)(void));
