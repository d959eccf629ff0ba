/* Keeping the rank's ledger, which common/ledger.h describes, for blocking calls and for those that
 * make and free contexts. It is kept by the thread that initialised MPI, or by any thread where the
 * level lets only one call at a time. Another thread's traffic makes it incomplete. */
#pragma once

#include <string.h>

#include "shim/core/call.h"
#include "shim/mpi/abi.h"
#include "shim/mpi/contexts.h"

/* Not even a wrong handle has this value, as -1 might. */
#define FT_NO_COMM ((ft_word)&ft_counting)

struct ft_counting {
    struct ft_thread *keeper;
    struct ft_ledger *ledger;
    /* The last communicator that was used. If it is unknown, it has no context and no members. */
    ft_word comm;
    ft_word known_comm; /* the same if it is known, and otherwise FT_NO_COMM */
    struct ft_context *context;
    const struct ft_members *members;
    uint8_t *used; /* as ft_ledger_used gives it */
    struct ft_contexts *contexts;
    bool many_callers; /* the thread level lets another thread send while the keeper waits */
    int wildcards;     /* requests whose status is needed */
    uint64_t receives; /* that have been posted */
    char *statuses;    /* for a program that ignores them; as many as can be awaited */
};

extern FT_HIDDEN struct ft_counting ft_counting;

void ft_ledger_start(void);
bool ft_ledger_admits_other_thread(void);
void ft_ledger_switch(ft_word comm);
void ft_ledger_join(void); /* with another job */

/* Whether a thread could call MPI while the keeper is in it. For the sentinel. */
bool ft_ledger_has_company(void);

/* Before a collective on a window or a file. */
void ft_ledger_object_collective(struct ft_thread *self, enum ft_object_kind kind, ft_word handle,
                                 uint16_t name);

/* After a call has put a handle at ADDRESS. It was made from PARENT, or with 0 from a group. Unless
 * it HAS_OTHER_MEMBERS, MPI is not asked about it. */
void ft_ledger_created(struct ft_thread *self, enum ft_object_kind kind, ft_word parent,
                       ft_word address, bool has_other_members);

/* Before the handle at ADDRESS is freed. It may come back as another's. */
void ft_ledger_freed(enum ft_object_kind kind, ft_word address);

void ft_ledger_name(enum ft_object_kind kind, ft_word handle, const char *name);
void ft_ledger_note_handler(ft_word comm, bool returns_errors);

/* For calls that are made during another, and so go uncounted. NAME is as for ft_call_enter. */
void ft_ledger_nested_send(uint32_t name);
void ft_ledger_nested_call(uint32_t name);

/* After a blocking receive or probe that failed, or whose source or tag is in its STATUS. */
void ft_ledger_settle_receive(bool has_failed, ft_word status);

FT_INLINE ft_word ft_ledger_handle_at(enum ft_object_kind kind, ft_word address)
{
    if (!address)
        return 0;
    return kind == FT_OBJECT_FILE ? *(const ft_word *)address : ft_abi_handle_at(address, 0);
}

FT_INLINE bool ft_ledger_kept_by(struct ft_thread *self)
{
    return !FT_UNLIKELY(self != ft_counting.keeper) || ft_ledger_admits_other_thread();
}

/* Whether COMM is known. It is then the one in ft_counting. */
FT_INLINE bool ft_ledger_select(ft_word comm)
{
    if (FT_UNLIKELY(comm != ft_counting.comm))
        ft_ledger_switch(comm);
    return !FT_UNLIKELY(!ft_counting.context);
}

/* At least the bytes of COUNT items of TYPE. */
uint64_t ft_ledger_bytes(int64_t count, ft_word type);

FT_INLINE void ft_ledger_count_collective(struct ft_context *context, struct ft_signature signature)
{
    uint64_t number = ++context->collectives;
    uint64_t word; /* the compiler would store each field by itself */

    memcpy(&word, &signature, sizeof word);
    __asm__("" : "+r"(word));
    memcpy(&context->recent[number % FT_RECENT_COLLECTIVES], &word, sizeof word);
}

FT_INLINE void ft_ledger_collective(struct ft_thread *self, ft_word comm,
                                    struct ft_signature signature)
{
    if (ft_ledger_kept_by(self) && ft_ledger_select(comm))
        ft_ledger_count_collective(ft_counting.context, signature);
}

/* Fills in OPERATION for a message. PEER is a place in COMM, a wildcard or MPI_PROC_NULL. */
FT_INLINE void ft_ledger_address(struct ft_operation *operation, enum ft_operation_kind kind,
                                 ft_word comm, int peer, int tag)
{
    if (!ft_ledger_select(comm)) {
        operation->kind = FT_OP_UNKNOWN;
        return;
    }
    operation->context = ft_counting.context->id;
    operation->tag = kind == FT_OP_RECEIVE && tag < 0 ? FT_ANY : tag;
    operation->kind = kind;
    if (!FT_UNLIKELY((unsigned)peer >= (unsigned)ft_counting.members->size))
        operation->peer = ft_members_rank(ft_counting.members, peer);
    else if (kind == FT_OP_RECEIVE && peer == ft_abi.any_source)
        operation->peer = FT_ANY;
    else
        operation->kind = FT_OP_NONE;
}

FT_INLINE struct ft_traffic *ft_ledger_traffic_with(int peer)
{
    ft_counting.used[peer] = true;
    return ft_ledger_traffic(ft_counting.ledger, peer);
}

FT_INLINE void ft_ledger_count_sent(const struct ft_operation *send)
{
    if (!FT_UNLIKELY(send->kind <= FT_OP_NONE))
        ft_tally_add(ft_ledger_traffic_with(send->peer)->sent, send->context, send->tag, 1);
}

/* Before a blocking send. */
FT_INLINE void ft_ledger_sending(struct ft_thread *self, enum ft_operation_kind kind, ft_word comm,
                                 int target, int tag)
{
    if (ft_ledger_kept_by(self))
        ft_ledger_address(&ft_counting.ledger->send, kind, comm, target, tag);
}

/* After that, but for a plain send, where it would cost too much. */
FT_INLINE void ft_ledger_weigh_send(struct ft_thread *self, int64_t count, ft_word type)
{
    if (ft_ledger_kept_by(self) && ft_counting.ledger->send.kind > FT_OP_NONE)
        ft_counting.ledger->send_bytes = ft_ledger_bytes(count, type);
}

/* Before a send that MPI completes from a buffer of the program's. */
FT_INLINE void ft_ledger_buffering(struct ft_thread *self)
{
    if (ft_ledger_kept_by(self))
        ft_counting.ledger->has_unlisted_sends = true;
}

/* Whether what was noted before the call still stands. Then the rank no longer shows as being in
 * the call, and the counts may change. */
FT_INLINE bool ft_ledger_has_returned(struct ft_thread *self)
{
    ft_rank.activity->inside = FT_RETURNED;
    atomic_signal_fence(memory_order_seq_cst);
    return ft_ledger_kept_by(self) && !FT_UNLIKELY(ft_counting.ledger->is_incomplete);
}

/* After it, so that the counting does not hold the message up. */
FT_INLINE void ft_ledger_sent(struct ft_thread *self, int result)
{
    if (!ft_ledger_has_returned(self))
        return;
    ft_ledger_count_sent(&ft_counting.ledger->send);
    if (FT_UNLIKELY(result))
        ft_counting.ledger->has_loose_counts = true;
}

/* Before a blocking receive or a probe. Returns the status to pass on. */
FT_INLINE ft_word ft_ledger_receiving(struct ft_thread *self, bool is_probe, ft_word comm,
                                      int source, int tag, ft_word status)
{
    struct ft_operation *receive;

    if (!ft_ledger_kept_by(self))
        return status;
    receive = &ft_counting.ledger->receive;
    ft_counting.ledger->is_probe = is_probe;
    ft_ledger_address(receive, FT_OP_RECEIVE, comm, source, tag);
    if (FT_UNLIKELY((source | tag) < 0))
        return status == ft_abi.status_ignore ? (ft_word)ft_counting.statuses : status;
    if (!is_probe && !FT_UNLIKELY(receive->kind != FT_OP_RECEIVE))
        ft_tally_add(ft_ledger_traffic_with(receive->peer)->received, receive->context, tag, 1);
    return status;
}

/* After a receive, or after a probe that has taken its message. */
FT_INLINE void ft_ledger_received(struct ft_thread *self, int result, bool was_counted,
                                  ft_word status)
{
    if (FT_UNLIKELY(result || !was_counted) && ft_ledger_has_returned(self))
        ft_ledger_settle_receive(result != 0, status);
}

/* Counts the message that RECEIVE has got on the context of MEMBERS. STATUS is read only for a
 * wildcard. */
void ft_ledger_count_received(const struct ft_operation *receive, const struct ft_members *members,
                              ft_word status);
