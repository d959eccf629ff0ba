#include "shim/mpi/requests.h"

static struct ft_request *find(ft_word handle)
{
    return ft_ledger_request(ft_counting.ledger, handle);
}

static bool needs_status(const struct ft_request *request)
{
    return request->operation.kind == FT_OP_RECEIVE &&
           ft_operation_has_wildcard(&request->operation);
}

static void erase(struct ft_request *request)
{
    struct ft_request *table = ft_counting.ledger->requests;
    size_t gap = request - table;

    if (!request->handle)
        return;
    ft_counting.ledger->request_count--;
    ft_counting.wildcards -= needs_status(request);
    for (size_t next = (gap + 1) % FT_MOST_REQUESTS; table[next].handle;
         next = (next + 1) % FT_MOST_REQUESTS)
        if ((next - ft_request_home(table[next].handle)) % FT_MOST_REQUESTS >=
            (next - gap) % FT_MOST_REQUESTS) {
            table[gap] = table[next];
            gap = next;
        }
    table[gap].handle = 0;
}

static void activate(struct ft_request *request)
{
    struct ft_operation *operation = &request->operation;

    request->is_active = true;
    if (operation->kind == FT_OP_RECEIVE) {
        operation->number = ++ft_counting.receives;
    } else if (ft_operation_is_send(operation)) {
        ft_ledger_count_sent(operation);
        request->tally = ft_ledger_traffic_with(operation->peer)
                             ->sent[ft_tally_place(operation->context, operation->tag)];
    } else if (operation->kind == FT_OP_COLLECTIVE && request->is_persistent) {
        struct ft_context *context = (struct ft_context *)request->origin;

        ft_ledger_count_collective(context, operation->signature);
        operation->number = context->collectives;
    }
}

/* Requests that are complete at once may all have one handle. */
static void insert(ft_word address, struct ft_request *request)
{
    struct ft_ledger *ledger = ft_counting.ledger;

    request->handle = ft_abi_handle_at(address, 0);
    if (!request->is_persistent)
        activate(request);
    erase(find(request->handle));
    if (request->operation.kind == FT_OP_UNKNOWN || !request->handle)
        return;
    if (ledger->request_count >= FT_MOST_REQUESTS / 4 * 3) {
        ledger->has_loose_counts = true;
        ledger->is_incomplete |= request->is_persistent;
        return;
    }
    *find(request->handle) = *request;
    ledger->request_count++;
    ft_counting.wildcards += needs_status(request);
}

/* A reduction may run the program's own code, for any length of time. */
static uint64_t bytes_of_collective(struct ft_items items, const struct ft_context *context)
{
    if (items.count < 0 || (items.count && ft_rank.has_callbacks) ||
        __builtin_mul_overflow(items.count, context->size, &items.count))
        return FT_UNBOUNDED;
    return ft_ledger_bytes(items.count, items.type);
}

void ft_requests_collective(struct ft_thread *self, enum ft_object_kind kind, ft_word request,
                            struct ft_items items)
{
    const struct ft_ledger *ledger = ft_counting.ledger;
    int place;

    if (!ft_ledger_has_returned(self))
        return;
    place = kind == FT_OBJECT_COMM ? ledger->comm : ledger->object;
    insert(request, &(struct ft_request){
                        .operation = ft_ledger_last_collective(ledger, place),
                        .bytes = place < 0 ? FT_UNBOUNDED
                                           : bytes_of_collective(items, &ledger->contexts[place])});
}

/* Members may start their persistent collectives in any order, so each is a context of its own. */
void ft_requests_persistent_collective(struct ft_thread *self, ft_word comm, ft_word request,
                                       struct ft_signature signature, struct ft_items items)
{
    struct ft_request made = {.is_persistent = true};
    const struct ft_context_entry *entry;

    if (!ft_ledger_has_returned(self))
        return;
    ft_ledger_created(self, FT_OBJECT_REQUEST, comm, request, false);
    entry = ft_contexts_find(ft_counting.contexts,
                             ft_contexts_key(FT_OBJECT_REQUEST, ft_abi_handle_at(request, 0)));
    if (entry && ft_ledger_select(comm)) {
        made.operation = (struct ft_operation){
            .context = entry->context->id, .signature = signature, .kind = FT_OP_COLLECTIVE};
        made.bytes = bytes_of_collective(items, entry->context);
        made.parent = ft_counting.context->id;
        made.origin = entry->context;
    }
    insert(request, &made);
}

/* MPICH leaves the status of an MPI_Isendrecv empty, so its receive goes uncounted. */
void ft_requests_message(struct ft_thread *self, enum ft_operation_kind kind, ft_word comm,
                         int peer, int tag, ft_word request, unsigned posting,
                         struct ft_items items)
{
    struct ft_request entry = {.is_persistent = posting & FT_POSTING_PERSISTENT,
                               .is_buffered = posting & FT_POSTING_BUFFERED};

    if (!ft_ledger_has_returned(self))
        return;
    ft_ledger_address(&entry.operation, kind, comm, peer, tag);
    entry.origin = ft_counting.members;
    if (ft_operation_is_send(&entry.operation))
        entry.bytes = ft_ledger_bytes(items.count, items.type);
    if (posting & FT_POSTING_RECEIVES) {
        ft_ledger_count_sent(&entry.operation);
        ft_counting.ledger->has_loose_counts = true;
        entry.operation.kind = FT_OP_UNKNOWN;
    }
    insert(request, &entry);
}

void ft_requests_start(struct ft_thread *self, int count, ft_word requests)
{
    for (int i = 0; ft_ledger_kept_by(self) && requests && i < count; i++) {
        struct ft_request *request = find(ft_abi_handle_at(requests, i));

        if (request->handle)
            activate(request);
    }
}

/* A receive that is forgotten may take a message that is never counted. */
void ft_requests_forget(struct ft_thread *self, ft_word request, bool is_cancelled)
{
    struct ft_ledger *ledger = ft_counting.ledger;
    struct ft_request *entry;

    if (!ft_ledger_kept_by(self) || !request)
        return;
    entry = find(ft_abi_handle_at(request, 0));
    if (!entry->handle)
        return;
    if (entry->is_active && (is_cancelled || entry->operation.kind == FT_OP_RECEIVE))
        ledger->has_loose_counts = true;
    if (entry->is_active && ft_operation_is_send(&entry->operation))
        ledger->has_unlisted_sends = true;
    if (is_cancelled && entry->is_persistent && ft_operation_is_send(&entry->operation))
        ledger->is_incomplete = true; /* it can be started again */
    if (entry->is_persistent && entry->operation.kind == FT_OP_COLLECTIVE)
        ft_ledger_freed(FT_OBJECT_REQUEST, request);
    erase(entry);
}

/* A poll is mostly for the same requests as the last. Storing them again would queue behind the
 * program's own stores, and keep its cache misses from overlapping. */
static bool is_awaited(const struct ft_ledger *ledger, int count, ft_word requests, bool any)
{
    ft_word differences = 0;

    if (count != ledger->awaited_count || any != ledger->awaits_any)
        return false;
    for (int i = 0; i < count; i++)
        differences |= ledger->awaited[i] ^ ft_abi_handle_at(requests, i);
    return !differences;
}

ft_word ft_requests_await(struct ft_thread *self, int count, ft_word requests, bool any,
                          ft_word statuses)
{
    struct ft_ledger *ledger = ft_counting.ledger;

    if (!ft_ledger_kept_by(self))
        return statuses;
    if (!ledger->request_count || !requests || count > FT_MOST_AWAITED) {
        ledger->awaited_count = 0;
        ledger->is_incomplete |= ledger->request_count && requests;
        return statuses;
    }
    if (!is_awaited(ledger, count, requests, any)) {
        for (int i = 0; i < count; i++)
            ledger->awaited[i] = ft_abi_handle_at(requests, i);
        ledger->awaited_count = count;
        ledger->awaits_any = any;
    }
    return ft_counting.wildcards && statuses == ft_abi.status_ignore ? (ft_word)ft_counting.statuses
                                                                     : statuses;
}

void ft_requests_completed(struct ft_thread *self, const int *done, const int *indices,
                           ft_word statuses)
{
    const struct ft_ledger *ledger = ft_counting.ledger;
    int count;

    if (!ft_ledger_has_returned(self) || !ledger->awaited_count)
        return;
    count = indices ? 1 : ledger->awaited_count; /* any one, or all */
    if (done)
        count = *done;
    for (int i = 0; i < count; i++) {
        int index = indices ? indices[i] : i;
        struct ft_request *request = index >= 0 ? find(ledger->awaited[index]) : NULL;

        if (!request || !request->handle || !request->is_active)
            continue;
        if (request->operation.kind == FT_OP_RECEIVE)
            ft_ledger_count_received(&request->operation, request->origin,
                                     statuses + i * ft_abi.status_size);
        request->is_active = false;
        if (!request->is_persistent)
            erase(request);
    }
}
