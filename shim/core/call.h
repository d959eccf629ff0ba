/* What every MPI wrapper does on its way in and out: a few stores, and no atomic operation.
 *
 * A thread that is in an MPI call cannot be in the middle of HDF5, unless HDF5 made the call. So
 * the sentinel may flush then, provided that the thread does not return meanwhile. It sets
 * FT_ATTENTION_HOLD, makes every thread pass a memory barrier, and then reads `position`. A thread
 * that leaves writes `position` and then reads `attention`. One of the two sees the other.
 */
#pragma once

#include "shim/core/threads.h"

#define FT_INLINE static inline __attribute__((always_inline))
#define FT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* The slow way out. */
void ft_call_stand_still(struct ft_thread *self, uint32_t reasons);

/* Whether the calling thread is in a parallel region of any OpenMP runtime that has threads. */
bool ft_call_is_in_region(void);

/* For a thread that runs the program's code again without having returned from its MPI call. */
void ft_call_abandon(void);

/* Comes after the ledger has been told, so that the guardian never reads it half written. */
FT_INLINE void ft_call_enter(struct ft_thread *self, uint32_t name, uint32_t stance,
                             enum ft_position position)
{
    struct ft_activity *activity = ft_rank.activity;

    ft_registers_capture(&self->registers);
    if (stance & FT_POLLING) {
        activity->polls++;
        activity->polled = stance & ~FT_POLLING;
    } else {
        activity->calls++;
    }
    __atomic_store_n(&activity->both, name << 16 | stance, __ATOMIC_RELEASE);
    atomic_store_explicit(&self->position, position, memory_order_release);
}

/* Returns RESULT, so that a wrapper need not save that. */
int ft_call_hold(struct ft_thread *self, int result);

/* Returns the call's RESULT. */
FT_INLINE int ft_call_leave(struct ft_thread *self, int result)
{
    ft_rank.activity->inside = FT_RETURNED;
    atomic_store_explicit(&self->position, FT_OUTSIDE, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (FT_UNLIKELY(atomic_load_explicit(&self->attention, memory_order_acquire) &
                    FT_ATTENTION_HOLD)) {
        result = ft_call_hold(self, result);
        __asm__ volatile(""); /* no tail call: the wrapper's frame is where unwinding begins */
    }
    return result;
}
