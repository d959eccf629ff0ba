#include "shim/core/call.h"

#include <errno.h>

#include "common/deadlines.h"

bool ft_call_is_in_region(void)
{
    FT_EACH_THREAD (thread) {
        int (*region_depth)(void) = thread->region_depth;

        if (region_depth && region_depth() > 0)
            return true;
    }
    return false;
}

void ft_call_stand_still(struct ft_thread *self, uint32_t reasons)
{
    int64_t start = ft_now();
    int saved = errno;
    uint32_t attention;

    self->in_region = ft_call_is_in_region();
    while (((attention = self->attention) & reasons) && ft_rank.active && !self->failing) {
        if ((attention & FT_ATTENTION_BRIEFLY) && ft_now() - start > FT_WAIT_TIDY_HOLD) {
            atomic_compare_exchange_strong(&self->attention, &attention,
                                           attention & ~(FT_ATTENTION_HOLD | FT_ATTENTION_BRIEFLY));
            continue;
        }
        self->position = FT_WAITING;
        ft_slot_ring(ft_rank.slot);
        ft_futex_wait(&self->attention, attention, FT_WAIT_TIDY_HOLD);
        self->position = FT_OUTSIDE;
    }
    errno = saved;
}

int ft_call_hold(struct ft_thread *self, int result)
{
    ft_call_stand_still(self, FT_ATTENTION_HOLD);
    return result;
}

void ft_call_abandon(void)
{
    if (ft_thread_current->position == FT_OUTSIDE)
        return;
    ft_rank_lose_track(); /* the call's end goes uncounted */
    ft_thread_duty.in_mpi_io = ft_thread_duty.in_file_call = false;
    ft_call_leave(ft_thread_current, 0);
}
