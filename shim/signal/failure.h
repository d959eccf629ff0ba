/* This rank's failure: declaring it, and waiting for the rescue. All of it is signal-safe. */
#pragma once

#include <signal.h>

#include "shim/core/threads.h"

struct ft_failure_facts {
    enum ft_cause_kind kind;
    int code;
    int signal;
    bool by_mailbox;
    bool from_outside, in_handler, was_raised;
    const char *message; /* or NULL */
};

/* The signals that a runtime may catch and turn into another failure. */
#define FT_CRASHES (1U << SIGSEGV | 1U << SIGBUS | 1U << SIGFPE | 1U << SIGILL)

/* Whether this thread may be in a signal handler of the program's. */
bool ft_failure_may_be_in_handler(void);

bool ft_failure_declared(void);

/* Records the failure and raises the alarm, unless this rank has failed already. */
bool ft_failure_declare(const struct ft_failure_facts *facts, struct ft_thread *thread);

/* Waits for *FLAG in the slot, while the rescue makes progress. False if it gave up. */
bool ft_failure_await(_Atomic uint32_t *flag);

/* Declares a failure of the calling thread, which stands still until it may go on to die. CONTEXT
 * is a signal handler's, or NULL. With `by_mailbox`, the caller does the waiting. */
void ft_failure_happen(const struct ft_failure_facts *facts, ucontext_t *context);

/* Tells the guardian that this rank has succeeded, and waits for the run to be recorded. */
void ft_failure_exit_cleanly(void);

void ft_failure_ring_guardian(void);
bool ft_failure_guardian_is_gone(void);

/* Ends the process as SIGNAL's default action does. In a handler for SIGNAL, on its return. */
void ft_failure_raise(int signal);
