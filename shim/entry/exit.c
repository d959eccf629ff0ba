/* The ways out of a process that run no handlers of atexit. */
#include "shim/failure/exit.h"
#include "shim/core/rank.h"
#include "shim/lookup/libc.h"

FT_EXPORT void _exit(int status)
{
    ft_exit_leave(status, NULL);
    FT_LIBC(_exit)(status);
    __builtin_unreachable();
}

FT_EXPORT void _Exit(int status)
{
    _exit(status);
}

FT_EXPORT void quick_exit(int status)
{
    /* Its handlers cannot be followed by one of ours, and it ends in libc's own _exit. */
    ft_exit_leave(status, NULL);
    FT_LIBC(quick_exit)(status);
    __builtin_unreachable();
}
