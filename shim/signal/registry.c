/* The part of shim/threads.h that a signal handler may use. */
#include "shim/threads.h"

struct ft_thread ft_threads[FT_MOST_THREADS];
_Atomic int ft_threads_used;
_Atomic bool ft_threads_overflowed;
_Atomic uint32_t ft_threads_standing_attention;
struct ft_thread *ft_threads_main;
struct ft_thread ft_thread_unknown;
_Thread_local struct ft_thread *ft_thread_current FT_STATIC_TLS = &ft_thread_unknown;
_Thread_local bool ft_thread_is_sentinel FT_STATIC_TLS;
_Thread_local bool ft_thread_is_flushing FT_STATIC_TLS;

struct ft_thread *ft_threads_self(void)
{
    if (ft_thread_current != &ft_thread_unknown)
        return ft_thread_current;
    if (ft_thread_is_sentinel)
        return NULL;
    for (int index = 0; index < FT_MOST_THREADS; index++) {
        struct ft_thread *thread = &ft_threads[index];
        pid_t nobody = 0;
        int used;

        if (thread->id || !atomic_compare_exchange_strong(&thread->id, &nobody, gettid()))
            continue;
        for (used = ft_threads_used; used <= index;)
            if (atomic_compare_exchange_strong(&ft_threads_used, &used, index + 1))
                break;
        thread->registers.rip = 0;
        thread->attention = 0;
        thread->attention |= ft_threads_standing_attention;
        ft_thread_current = thread;
        return thread;
    }
    ft_threads_overflowed = true;
    return NULL;
}

void ft_thread_release(struct ft_thread *thread, uint32_t attention)
{
    thread->attention &= ~attention;
    ft_futex_wake(&thread->attention);
}

void ft_threads_forget(void)
{
    ft_thread_current = &ft_thread_unknown;
}
