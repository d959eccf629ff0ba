/* What the generated MPI wrappers are made of. shim/core/call.h has their agreement with the
 * sentinel. */
#pragma once

#include "shim/core/call.h"
#include "shim/core/lifetime.h"
#include "shim/discovery/mpiio.h"
#include "shim/flush/pace.h"
#include "shim/lifecycle/sessions.h"
#include "shim/lookup/objects.h"
#include "shim/mpi/errors.h"
#include "shim/mpi/mailbox.h"
#include "shim/mpi/requests.h"
#include "shim/parallel/alone.h"
#include "shim/parallel/commits.h"
#include "shim/parallel/opening.h"
#include "shim/parallel/writing.h"
#include "shim/versions/moving.h"

/* The names of the wrapped calls, each ending in a NUL. */
const char *ft_wrapper_names(size_t *size);

/* Returns NULL if the call is only to be passed on: it is nested, or the job is not protected. */
FT_INLINE struct ft_thread *ft_wrapper_begin(void)
{
    struct ft_thread *self = ft_thread_current;

    FT_ARCH_ON_UNWIND(ft_call_personality);
    if (FT_UNLIKELY(self == &ft_threads.unknown) &&
        !(ft_rank.active && (self = ft_lifetime_register())))
        return NULL;
    return FT_UNLIKELY(atomic_load_explicit(&self->position, memory_order_relaxed)) ? NULL : self;
}

FT_INLINE void ft_wrapper_look_in_mailbox(struct ft_thread *self)
{
    if (FT_UNLIKELY(atomic_load_explicit(&self->attention, memory_order_relaxed) &
                    FT_ATTENTION_PROBE))
        ft_mailbox_probe(self);
}

/* Counts a collective that needs nothing else done first, or returns false. */
FT_INLINE bool ft_wrapper_count_routine(struct ft_thread *self, ft_word comm,
                                        struct ft_signature signature)
{
    FT_ARCH_ON_UNWIND(ft_call_personality);
    if (FT_UNLIKELY(self != ft_counting.keeper || comm != ft_counting.known_comm ||
                    atomic_load_explicit(&self->position, memory_order_relaxed) ||
                    atomic_load_explicit(&self->attention, memory_order_relaxed)))
        return false;
    ft_ledger_count_collective(ft_counting.context, signature);
    return true;
}

FT_INLINE int ft_wrapper_viewed(int result, ft_word file, ft_word start, ft_word unit,
                                ft_word layout, ft_word representation)
{
    if (result == 0)
        ft_writing_note_view(file, start, unit, layout, (const char *)representation, FT_CALLER);
    return result;
}
