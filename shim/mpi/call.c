#include "shim/mpi/call.h"

#include <errno.h>
#include <string.h>
#include <unwind.h>

#include "shim/lookup/libc.h"
#include "shim/lookup/objects.h"
#include "shim/mpi/ledger.h"
#include "shim/signal/dispositions.h"

#define BRIEF_HOLD (200 * FT_MILLISECOND)

static struct ft_activity unobserved;

struct ft_activity *ft_call_activity = &unobserved;
bool ft_call_initializing;
bool ft_call_has_callbacks;

void ft_call_start(void)
{
    memcpy(ft_rank.slot->call_names, ft_call_names, ft_call_names_size);
    ft_call_activity = &ft_rank.slot->activity;
}

void ft_call_stop(void)
{
    ft_call_activity = &unobserved;
}

void *ft_call_resolve(const char *name)
{
    int saved = errno;
    struct ft_object object;

    if (!ft_objects_defining(name, &object, 1))
        ft_objects_missing(name);
    ft_object_pin(&object);
    errno = saved;
    return ft_object_symbol(&object, name);
}

struct ft_thread *ft_call_register(void)
{
    struct ft_thread *self = ft_rank.active ? ft_threads_self() : NULL;

    if (self)
        ft_threads_watch_end(self);
    return self;
}

void ft_call_stand_still(struct ft_thread *self, uint32_t reasons)
{
    int64_t start = ft_now();
    int saved = errno;
    uint32_t attention;

    self->in_region = ft_threads_in_region();
    while (((attention = self->attention) & reasons) && ft_rank.active && !self->failing) {
        if ((attention & FT_ATTENTION_BRIEFLY) && ft_now() - start > BRIEF_HOLD) {
            atomic_compare_exchange_strong(&self->attention, &attention,
                                           attention & ~(FT_ATTENTION_HOLD | FT_ATTENTION_BRIEFLY));
            continue;
        }
        self->position = FT_WAITING;
        ft_slot_ring(ft_rank.slot);
        ft_futex_wait(&self->attention, attention, BRIEF_HOLD);
        self->position = FT_OUTSIDE;
    }
    errno = saved;
}

void ft_call_abandon(void)
{
    if (ft_thread_current->position == FT_OUTSIDE)
        return;
    ft_ledger_lose_track(); /* the call's end goes uncounted */
    ft_call_leave(ft_thread_current);
}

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
