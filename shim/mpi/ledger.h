/* Counts of collectives and messages, from which a deadlock can be proved.
 *
 *  1. Unless `ledger_incomplete` is set, the slot never shows fewer collectives or sent messages
 *     than there have been.
 *  2. Received messages are never overcounted.
 *
 * So a call that needs more than a departed rank's slot shows will never return. Only the thread
 * that initialised MPI keeps the counts; another one's traffic makes them incomplete.
 */
#pragma once

#include "shim/core/call.h"
#include "shim/mpi/abi.h"
#include "shim/mpi/communicators.h"

/* Something that a call or a request waits for. */
struct ft_pending {
    enum ft_need_kind kind;
    int peer; /* in the communicator; negative for a wildcard or MPI_PROC_NULL */
    int tag;
    const struct ft_members *members; /* NULL if unknown */
    uint64_t collectives;
};

struct ft_ledger {
    struct ft_thread *keeper;
    ft_word comm; /* the last one used */
    const struct ft_members *members;
    uint64_t (*received)[FT_TAG_CLASSES];
    bool many_callers; /* the thread level lets another thread send while the keeper waits */
    int source, tag;   /* of the last blocking receive or probe */
    _Alignas(8) char status[FT_MPI_LARGEST_STATUS];
};

extern FT_HIDDEN struct ft_ledger ft_ledger;

void ft_ledger_start(void);
void ft_ledger_switch(ft_word comm);
void ft_ledger_created(struct ft_thread *self, ft_word address);
void ft_ledger_freed(struct ft_thread *self, ft_word address);
void ft_ledger_join(void); /* with another job */

/* For the communicator of a parallel file. A rank that waits there to close the file must not seem
 * to have joined one of the program's collectives. */
void ft_ledger_set_apart(ft_word comm, bool apart);

/* For calls that are made during another, and so go uncounted. NAME is as for ft_call_enter. */
void ft_ledger_nested_send(uint32_t name);
void ft_ledger_nested_call(uint32_t name);
void ft_ledger_nested_free(ft_word address);

FT_INLINE bool ft_ledger_kept_by(struct ft_thread *self)
{
    if (FT_UNLIKELY(self != ft_ledger.keeper)) {
        ft_rank_lose_track();
        return false;
    }
    return true;
}

FT_INLINE const struct ft_members *ft_ledger_members(ft_word comm)
{
    if (FT_UNLIKELY(comm != ft_ledger.comm))
        ft_ledger_switch(comm);
    return ft_ledger.members;
}

FT_INLINE void ft_ledger_count(uint64_t (*counts)[FT_TAG_CLASSES], const struct ft_members *members,
                               int peer, int tag)
{
    if (!FT_UNLIKELY(!members || (unsigned)peer >= (unsigned)members->size))
        counts[ft_members_rank(members, peer)][(unsigned)tag % FT_TAG_CLASSES]++;
}

FT_INLINE bool ft_ledger_needs_status(int source, int tag)
{
    return FT_UNLIKELY((source | tag) < 0);
}

/* STATUS is read only for a wildcard. */
FT_INLINE void ft_ledger_count_receipt(const struct ft_members *members, int source, int tag,
                                       ft_word status)
{
    if (ft_ledger_needs_status(source, tag)) {
        source = ft_abi_envelope(status)[0];
        tag = ft_abi_envelope(status)[1];
    }
    ft_ledger_count(ft_ledger.received, members, source, tag);
}

FT_INLINE void ft_ledger_collective(struct ft_thread *self, ft_word comm)
{
    if (ft_ledger_kept_by(self) && !FT_UNLIKELY(!ft_ledger_members(comm)))
        ft_ledger.members->group->collectives++;
}

FT_INLINE void ft_ledger_send(struct ft_thread *self, ft_word comm, int target, int tag)
{
    if (ft_ledger_kept_by(self))
        ft_ledger_count(ft_rank.slot->sent, ft_ledger_members(comm), target, tag);
}

/* Before a blocking send. It only tells a hung job's user whom the rank waits for. */
FT_INLINE void ft_ledger_intend(struct ft_thread *self, ft_word comm, int target)
{
    self->send_comm = comm;
    self->send_target = target;
}

/* Before a blocking receive or probe. Returns the status to pass on. */
FT_INLINE ft_word ft_ledger_expect(struct ft_thread *self, ft_word comm, int source, int tag,
                                   ft_word status)
{
    if (!ft_ledger_kept_by(self))
        return status;
    ft_ledger_members(comm);
    ft_ledger.source = source;
    ft_ledger.tag = tag;
    return ft_ledger_needs_status(source, tag) && status == ft_abi.status_ignore
               ? (ft_word)ft_ledger.status
               : status;
}

/* A call that was abandoned may have let others change what it expected. */
FT_INLINE void ft_ledger_received(struct ft_thread *self, ft_word status)
{
    if (!FT_UNLIKELY(self != ft_ledger.keeper ||
                     !atomic_load_explicit(&self->position, memory_order_relaxed)))
        ft_ledger_count_receipt(ft_ledger.members, ft_ledger.source, ft_ledger.tag, status);
}
