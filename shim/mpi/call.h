/* What every MPI wrapper does on its way in and out: a few stores, and no atomic operation.
 *
 * A thread that is in an MPI call cannot be in the middle of HDF5, unless HDF5 made the call. So
 * the sentinel may flush then, provided that the thread does not return meanwhile. It sets
 * FT_ATTENTION_HOLD, makes every thread pass a memory barrier, and then reads `position`. A thread
 * that leaves writes `position` and then reads `attention`. One of the two sees the other.
 */
#pragma once

#include "shim/mpi/abi.h"
#include "shim/threads.h"

#define FT_INLINE static inline __attribute__((always_inline))
#define FT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

extern FT_HIDDEN struct ft_activity *ft_call_activity;
extern bool ft_call_initializing; /* the real MPI_Init is running */
extern bool
    ft_call_has_callbacks; /* any call may run the program's code: it has made an MPI_Op, say */
extern const char ft_call_names[];
extern const size_t ft_call_names_size;

/* Starts and stops showing the guardian the calls. */
void ft_call_start(void);
void ft_call_stop(void);

void *ft_call_resolve(const char *name);

/* The slow ways in and out. */
struct ft_thread *ft_call_register(void);
void ft_call_stand_still(struct ft_thread *self, uint32_t reasons);
void ft_mailbox_probe(struct ft_thread *self);

/* For a thread that runs the program's code again without having returned from its MPI call. */
void ft_call_abandon(void);

FT_INLINE void *ft_call_next(void **cache, const char *name)
{
    if (FT_UNLIKELY(!*cache))
        *cache = ft_call_resolve(name);
    return *cache;
}

/* Returns NULL if the call is only to be passed on: it is nested, or the job is not protected. */
FT_INLINE struct ft_thread *ft_call_begin(void)
{
    struct ft_thread *self = ft_thread_current;

    /* An exception that passes through the wrapper calls this. A cleanup attribute would do the
     * same, but needs libgcc_s. */
    __asm__(".cfi_personality 0x1b, ft_call_personality");
    if (FT_UNLIKELY(self == &ft_thread_unknown) && !(self = ft_call_register()))
        return NULL;
    return FT_UNLIKELY(atomic_load_explicit(&self->position, memory_order_relaxed)) ? NULL : self;
}

/* Comes after the ledger has been told, so that the sentinel never reads it half written. */
FT_INLINE void ft_call_enter(struct ft_thread *self, uint32_t name, enum ft_stance stance,
                             enum ft_position position, bool collective)
{
    struct ft_activity *activity = ft_call_activity;

    ft_registers_capture(&self->registers);
    activity->calls++;
    __atomic_store_n(&activity->both, name << 16 | stance, __ATOMIC_RELEASE);
    atomic_store_explicit(&self->position, position, memory_order_release);
    if (collective && FT_UNLIKELY(atomic_load_explicit(&self->attention, memory_order_relaxed) &
                                  FT_ATTENTION_PROBE))
        ft_mailbox_probe(self);
}

FT_INLINE void ft_call_leave(struct ft_thread *self)
{
    ft_call_activity->inside = FT_RETURNED;
    atomic_store_explicit(&self->position, FT_OUTSIDE, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (FT_UNLIKELY(atomic_load_explicit(&self->attention, memory_order_acquire) &
                    FT_ATTENTION_HOLD))
        ft_call_stand_still(self, FT_ATTENTION_HOLD);
}
