/* The ways out of an MPI call that do not return from it. */
#include <unwind.h>

#include "shim/core/call.h"
#include "shim/lookup/libc.h"
#include "shim/signal/dispositions.h"

_Unwind_Reason_Code ft_call_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        ft_call_abandon();
    return _URC_CONTINUE_UNWIND;
}

/* An error handler or a signal handler can jump out of an MPI call. */
#define JUMP(name)                                                                                 \
    FT_EXPORT void name(jmp_buf target, int value)                                                 \
    {                                                                                              \
        ft_dispositions_leave_handlers();                                                          \
        ft_call_abandon();                                                                         \
        FT_LIBC(name)(target, value);                                                              \
        __builtin_unreachable();                                                                   \
    }

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
