#include "shim/core/threads.h"

#include "common/kernel.h"

struct ft_threads ft_threads;
_Thread_local struct ft_thread *ft_thread_current FT_STATIC_TLS = &ft_threads.unknown;
_Thread_local struct ft_duty ft_thread_duty FT_STATIC_TLS;

struct ft_thread *ft_threads_self(void)
{
    if (ft_thread_current != &ft_threads.unknown)
        return ft_thread_current;
    if (ft_thread_duty.is_sentinel)
        return NULL;
    for (int index = 0; index < FT_MOST_THREADS; index++) {
        struct ft_thread *thread = &ft_threads.all[index];
        pid_t nobody = 0;
        int used;

        if (thread->id ||
            !atomic_compare_exchange_strong(&thread->id, &nobody, ft_kernel_thread_id()))
            continue;
        for (used = ft_threads.used; used <= index;)
            if (atomic_compare_exchange_strong(&ft_threads.used, &used, index + 1))
                break;
        thread->registers.place = 0;
        thread->attention = 0;
        thread->attention |= ft_threads.standing_attention;
        ft_thread_current = thread;
        return thread;
    }
    ft_threads.overflowed = true;
    return NULL;
}

void ft_thread_release(struct ft_thread *thread, uint32_t attention)
{
    thread->attention &= ~attention;
    ft_futex_wake(&thread->attention);
}
