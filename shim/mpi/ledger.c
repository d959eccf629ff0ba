#include "shim/mpi/ledger.h"

#include <errno.h>
#include <stdlib.h>

#include "shim/core/lifetime.h"

struct ft_counting ft_counting;

static void add_predefined(ft_word comm, const char *name)
{
    struct ft_contexts *contexts = ft_counting.contexts;
    struct ft_members *members = ft_members_of(&contexts->members, comm);

    ft_contexts_name(
        contexts, ft_contexts_add(contexts, ft_contexts_key(FT_OBJECT_COMM, comm), NULL, members),
        name);
}

void ft_ledger_start(void)
{
    struct ft_ledger *ledger = &ft_rank.slot->ledger;

    ft_counting = (struct ft_counting){.ledger = ledger,
                                       .known_comm = FT_NO_COMM,
                                       .used = ft_ledger_used(ledger, ft_rank.job->ranks),
                                       .contexts = calloc(1, sizeof *ft_counting.contexts),
                                       .statuses = calloc(FT_MOST_AWAITED, FT_MPI_LARGEST_STATUS),
                                       .many_callers = ft_abi_calls_may_overlap()};
    if (!ft_counting.contexts || !ft_counting.statuses || !ft_threads.main) {
        ft_rank_lose_track();
        return;
    }
    ledger->null_request = ft_abi.request_null;
    ledger->comm = ledger->object = -1;
    ft_counting.contexts->ledger = ledger;
    add_predefined(ft_abi.world, "MPI_COMM_WORLD");
    add_predefined(ft_abi.self, "MPI_COMM_SELF");
    ft_counting.keeper = ft_threads.main;
}

/* A program may call from two threads at once whatever level it has asked for. The first such call
 * ends the ledger, and from then on only the keeper touches it. */
bool ft_ledger_admits_other_thread(void)
{
    static struct ft_thread *_Atomic last;
    const struct ft_thread *other = last;
    bool is_admitted = ft_counting.keeper && !ft_counting.many_callers &&
                       !ft_counting.ledger->is_incomplete &&
                       ft_counting.keeper->position == FT_OUTSIDE &&
                       (!other || other == ft_thread_current || other->position == FT_OUTSIDE);

    if (is_admitted)
        last = ft_thread_current;
    else
        ft_rank_lose_track();
    return is_admitted;
}

bool ft_ledger_has_company(void)
{
    return !ft_counting.keeper ||
           (ft_counting.many_callers && !ft_lifetime_is_alone(ft_counting.keeper, false));
}

static struct ft_context_entry *find(enum ft_object_kind kind, ft_word handle)
{
    return ft_contexts_find(ft_counting.contexts, ft_contexts_key(kind, handle));
}

static int place_of(const struct ft_context_entry *entry)
{
    return entry ? (int)(entry - ft_counting.contexts->entries) : -1;
}

void ft_ledger_switch(ft_word comm)
{
    const struct ft_context_entry *entry = find(FT_OBJECT_COMM, comm);

    ft_counting.comm = comm;
    ft_counting.known_comm = entry ? comm : FT_NO_COMM;
    ft_counting.context = entry ? entry->context : NULL;
    ft_counting.members = entry ? entry->members : NULL;
    ft_counting.ledger->comm = place_of(entry);
}

/* MPI looks at no type of which there are no items, and must itself be the one to refuse a null
 * one. */
uint64_t ft_ledger_bytes(int64_t count, ft_word type)
{
    int64_t size = -1;
    uint64_t bytes;

    if (!count)
        return 0;
    if (!ft_mpi.Type_size_x || !ft_abi_handle(type) || ft_abi_handle(type) == ft_abi.type_null ||
        ft_mpi.Type_size_x(type, &size) != 0)
        return FT_UNBOUNDED;
    return size < 0 || __builtin_mul_overflow(count, size, &bytes) ? FT_UNBOUNDED : bytes;
}

void ft_ledger_object_collective(struct ft_thread *self, enum ft_object_kind kind, ft_word handle,
                                 uint16_t name)
{
    const struct ft_context_entry *entry;

    if (!ft_ledger_kept_by(self))
        return;
    entry = find(kind, handle);
    ft_counting.ledger->object = place_of(entry);
    if (entry)
        ft_ledger_count_collective(entry->context,
                                   (struct ft_signature){name, FT_PATTERN_OF_OBJECT, FT_ANY});
}

/* A member must be known as one even if it never uses the context. */
void ft_ledger_created(struct ft_thread *self, enum ft_object_kind kind, ft_word parent,
                       ft_word address, bool has_other_members)
{
    ft_word handle = ft_ledger_handle_at(kind, address);
    const struct ft_context_entry *origin;
    struct ft_members *members;
    int saved = errno;

    if (!ft_ledger_has_returned(self) || !handle ||
        (kind == FT_OBJECT_COMM && handle == ft_abi.comm_null))
        return;
    origin = parent ? find(FT_OBJECT_COMM, parent) : NULL;
    members = origin ? origin->members : NULL;
    if (has_other_members && (origin || !parent))
        members = ft_members_of(&ft_counting.contexts->members, handle);
    ft_contexts_add(ft_counting.contexts, ft_contexts_key(kind, handle),
                    origin ? origin->context : NULL, members);
    ft_ledger_switch(ft_abi.world);
    errno = saved;
}

void ft_ledger_freed(enum ft_object_kind kind, ft_word address)
{
    if (!address || !ft_ledger_kept_by(ft_thread_current))
        return;
    ft_contexts_forget(ft_counting.contexts,
                       ft_contexts_key(kind, ft_ledger_handle_at(kind, address)));
    if (kind == FT_OBJECT_COMM)
        ft_ledger_switch(ft_counting.comm);
}

/* These two change no count, so another thread's call is simply left out. */
static struct ft_context_entry *find_for_keeper(enum ft_object_kind kind, ft_word handle)
{
    return ft_rank.active && ft_thread_current == ft_counting.keeper ? find(kind, handle) : NULL;
}

void ft_ledger_name(enum ft_object_kind kind, ft_word handle, const char *name)
{
    ft_contexts_name(ft_counting.contexts, find_for_keeper(kind, handle), name);
}

void ft_ledger_note_handler(ft_word comm, bool returns_errors)
{
    const struct ft_context_entry *entry = find_for_keeper(FT_OBJECT_COMM, comm);

    if (entry)
        entry->context->returns_errors = returns_errors;
}

void ft_ledger_count_received(const struct ft_operation *receive, const struct ft_members *members,
                              ft_word status)
{
    int peer = receive->peer;
    int tag = receive->tag == FT_ANY ? ft_abi_envelope(status)[1] : receive->tag;

    if (peer == FT_ANY && (unsigned)ft_abi_envelope(status)[0] < (unsigned)members->size)
        peer = ft_members_rank(members, ft_abi_envelope(status)[0]);
    if (peer != FT_ANY)
        ft_tally_add(ft_ledger_traffic_with(peer)->received, receive->context, tag, 1);
}

/* One that failed may have taken a message or not. */
void ft_ledger_settle_receive(bool has_failed, ft_word status)
{
    struct ft_ledger *ledger = ft_counting.ledger;
    const struct ft_operation *receive = &ledger->receive;

    if (receive->kind != FT_OP_RECEIVE)
        return;
    ledger->has_loose_counts |= has_failed;
    if (!has_failed)
        ft_ledger_count_received(receive, ft_counting.members, status);
    else if (!ledger->is_probe && !ft_operation_has_wildcard(receive))
        ft_tally_add(ft_ledger_traffic_with(receive->peer)->received, receive->context,
                     receive->tag, -1);
}

/* Another tool passing the call on is no new message. MPI-IO uses communicators of its own. */
void ft_ledger_nested_send(uint32_t name)
{
    if (ft_rank.activity->name != name && (!ft_thread_duty.in_mpi_io || ft_rank.has_file_callbacks))
        ft_rank_lose_track();
}

/* MPI's own calls use its own communicators and requests. A callback's do not. */
void ft_ledger_nested_call(uint32_t name)
{
    if (ft_rank.has_callbacks || ft_thread_current->position == FT_IN_MPI_CALLBACKS)
        ft_ledger_nested_send(name);
}

void ft_ledger_join(void)
{
    if (ft_rank.active)
        ft_rank.slot->has_other_job = true;
}
