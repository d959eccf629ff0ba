/* The calls that get and set what a signal does. */
#include <errno.h>

#include "shim/core/rank.h"
#include "shim/signal/dispositions.h"

FT_EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    return ft_dispositions_change(signal, action, old);
}

FT_EXPORT sighandler_t signal(int signal_number, sighandler_t handler)
{
    return ft_dispositions_set(signal_number, handler);
}

/* What signal() is in a program compiled as strict ISO C. */
FT_EXPORT sighandler_t __sysv_signal(int signal, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)};
    struct sigaction old;

    if (handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    return ft_dispositions_change(signal, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}

FT_ALIAS(sysv_signal, __sysv_signal);
