#include "shim/signal/dispositions.h"

#include <errno.h>

#include "shim/core/threads.h"
#include "shim/lookup/libc.h"
#include "shim/signal/handlers.h"
#include "shim/signal/words.h"

/* What the program asked for, where the kernel has one of the shim's handlers in its place. */
static struct sigaction asked[NSIG];

static uintptr_t abort_start, abort_size;
static _Atomic bool barred;
static _Atomic int running; /* handlers of the program's */
static _Thread_local int running_here FT_STATIC_TLS;

static void relay(int signal, siginfo_t *info, void *context);

static bool is_ours(const struct sigaction *action)
{
    return action->sa_sigaction == ft_handler_fatal || action->sa_sigaction == relay;
}

static int install(int signal, const struct sigaction *action)
{
    struct sigaction actual = *action;
    bool is_handler = action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;

    if (action->sa_handler == SIG_DFL && ft_handler_watches(signal)) {
        actual.sa_sigaction = ft_handler_fatal;
        actual.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
        sigemptyset(&actual.sa_mask);
    } else if (is_handler && (!ft_handler_is_for_fault(signal) ||
                              (action->sa_flags & SA_RESETHAND) || signal == SIGABRT)) {
        /* The kernel, or abort(), would go back to the default without telling the shim. Other
         * handlers of faults are left alone, for runtimes that live by them. */
        actual.sa_sigaction = relay;
        actual.sa_flags = (int)((unsigned)action->sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    }
    if (is_ours(&actual))
        asked[signal] = *action;
    return FT_LIBC(sigaction)(signal, &actual, NULL);
}

void ft_dispositions_locate_abort(uintptr_t start, size_t size)
{
    abort_start = start;
    abort_size = size;
}

/* abort() calls raise(), so its return address lies a few words up the interrupted stack. */
static bool is_in_abort(const ucontext_t *context)
{
    for (int i = 0; i < 32; i++)
        if (ft_arch_stack(context)[i] > abort_start &&
            ft_arch_stack(context)[i] < abort_start + abort_size)
            return true;
    return false;
}

bool ft_dispositions_bar_handlers(void)
{
    barred = true;
    if (running)
        barred = false;
    return barred;
}

void ft_dispositions_admit_handlers(void)
{
    barred = false;
}

bool ft_dispositions_in_handler(void)
{
    return running_here;
}

void ft_dispositions_leave_handlers(void)
{
    if (running_here)
        running -= running_here;
    running_here = ft_thread_duty.handling = 0;
}

static void run_handler(const struct sigaction *action, int signal, siginfo_t *info, void *context)
{
    int outer = ft_thread_duty.handling;
    int saved = errno;

    if (signal == SIGABRT)
        ft_words_note_abort_message();
    if ((signal == SIGTERM || signal == SIGINT || signal == SIGXCPU) && ft_rank_is_this_process()) {
        ft_rank.slot->words.stop_requested_at = ft_now();
        ft_rank.slot->words.stop_request = signal;
    }
    ft_thread_duty.handling = outer ? outer : signal;
    running++;
    running_here++;
    while (barred && !ft_thread_duty.is_flushing && !ft_thread_duty.is_sentinel && ft_rank.active)
        ft_sleep(FT_MILLISECOND / 10);
    errno = saved;
    action->sa_sigaction(signal, info, context); /* a plain handler ignores the other two */
    ft_thread_duty.handling = outer;
    if (running_here) {
        running_here--;
        running--;
    }
}

static void relay(int signal, siginfo_t *info, void *context)
{
    struct sigaction action = asked[signal];
    struct sigaction reset = {.sa_handler = SIG_DFL};

    if (action.sa_handler == SIG_DFL) {
        if (ft_handler_watches(signal))
            ft_handler_fatal(signal, info, context);
        return;
    }
    if ((action.sa_flags & SA_RESETHAND) && ft_rank_is_this_process())
        install(signal, &reset);
    else if (action.sa_flags & SA_RESETHAND)
        FT_LIBC(sigaction)(signal, &reset, NULL);
    run_handler(&action, signal, info, context);
    if (signal == SIGABRT && is_in_abort(context))
        ft_handler_fatal(signal, info, context);
}

int ft_dispositions_change(int signal, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction before;
    int result;

    if (signal <= 0 || signal >= NSIG || !ft_rank.pid)
        return FT_LIBC(sigaction)(signal, action, old);
    if (FT_LIBC(sigaction)(signal, NULL, &before) < 0)
        return -1;
    if (is_ours(&before))
        before = asked[signal];
    if (action && ft_rank_is_this_process() && !is_ours(action))
        result = install(signal, action);
    else
        result = FT_LIBC(sigaction)(signal, action, NULL);
    if (old)
        *old = before;
    return result;
}

sighandler_t ft_dispositions_set(int signal_number, sighandler_t handler)
{
    struct sigaction old = {.sa_handler = FT_LIBC(signal)(signal_number, handler)};

    /* Only libc knows what siginterrupt has chosen, so it sets the flags. */
    if (is_ours(&old))
        old = asked[signal_number];
    if (old.sa_handler != SIG_ERR && ft_rank_is_this_process())
        ft_dispositions_install(signal_number, 0);
    return old.sa_handler;
}

void ft_dispositions_install(int signal, int extra_flags)
{
    struct sigaction action;

    /* Setting a signal to be ignored once more would discard it where it is pending. */
    if (FT_LIBC(sigaction)(signal, NULL, &action) == 0 && !is_ours(&action) &&
        action.sa_handler != SIG_IGN &&
        (action.sa_handler != SIG_DFL || ft_handler_watches(signal))) {
        action.sa_flags |= extra_flags;
        install(signal, &action);
    }
}
