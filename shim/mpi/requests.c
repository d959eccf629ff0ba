#include "shim/mpi/requests.h"

enum { TABLE_BITS = 13, TABLE_SIZE = 1 << TABLE_BITS, MOST_AWAITED = 16384 };

struct request {
    ft_word handle; /* 0 in a free entry */
    struct ft_pending pending;
    bool persistent;
    bool active;
    bool sends;
};

/* Fixed in size, so that the sentinel can read them at any time. Unused pages cost nothing. */
static struct request table[TABLE_SIZE];
static int used;
static int wildcards; /* entries whose status is needed */
static struct {
    int count;
    bool any;
    ft_word handles[MOST_AWAITED];
    _Alignas(8) char statuses[MOST_AWAITED * FT_MPI_LARGEST_STATUS];
} awaited;

static size_t home(ft_word handle)
{
    return handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TABLE_BITS);
}

/* The entry for HANDLE, or the free one where it belongs. */
static struct request *find(ft_word handle)
{
    size_t place = home(handle);

    while (table[place].handle && table[place].handle != handle)
        place = (place + 1) % TABLE_SIZE;
    return &table[place];
}

static bool is_wildcard(const struct request *request)
{
    return request->pending.kind == FT_NEED_MESSAGE &&
           ft_ledger_needs_status(request->pending.peer, request->pending.tag);
}

static void erase(struct request *request)
{
    size_t gap = request - table;

    if (!request->handle)
        return;
    used--;
    wildcards -= is_wildcard(request);
    for (size_t next = (gap + 1) % TABLE_SIZE; table[next].handle; next = (next + 1) % TABLE_SIZE)
        if ((next - home(table[next].handle)) % TABLE_SIZE >= (next - gap) % TABLE_SIZE) {
            table[gap] = table[next];
            gap = next;
        }
    table[gap].handle = 0;
}

static void activate(struct request *request)
{
    struct ft_pending *pending = &request->pending;

    request->active = true;
    if (request->sends)
        ft_ledger_count(ft_rank.slot->sent, pending->members, pending->peer, pending->tag);
    else if (pending->kind == FT_NEED_COLLECTIVE && pending->members)
        pending->collectives = ++pending->members->group->collectives;
}

static void insert(struct ft_thread *self, ft_word comm, ft_word address, struct request request)
{
    if (!ft_ledger_kept_by(self))
        return;
    request.handle = ft_abi_handle_at(address, 0);
    request.pending.members = ft_ledger_members(comm);
    if (!request.persistent)
        activate(&request);
    erase(find(request.handle));
    if (used >= TABLE_SIZE / 4 * 3) {
        if (request.persistent)
            ft_rank_lose_track();
        return;
    }
    *find(request.handle) = request;
    used++;
    wildcards += is_wildcard(&request);
}

void ft_requests_collective(struct ft_thread *self, ft_word comm, ft_word request, bool persistent)
{
    insert(self, comm, request,
           (struct request){.pending.kind = FT_NEED_COLLECTIVE, .persistent = persistent});
}

void ft_requests_receive(struct ft_thread *self, ft_word comm, int source, int tag, ft_word request,
                         bool persistent)
{
    /* Receives from MPI_PROC_NULL share one handle with whatever else is complete at once. */
    if (source >= 0 || source == ft_abi.any_source)
        insert(self, comm, request,
               (struct request){.pending = {.kind = FT_NEED_MESSAGE, .peer = source, .tag = tag},
                                .persistent = persistent});
}

void ft_requests_persistent_send(struct ft_thread *self, ft_word comm, int target, int tag,
                                 ft_word request)
{
    insert(self, comm, request,
           (struct request){.pending = {.peer = target, .tag = tag}, .persistent = 1, .sends = 1});
}

void ft_requests_start(struct ft_thread *self, int count, ft_word requests)
{
    for (int i = 0; ft_ledger_kept_by(self) && requests && i < count; i++) {
        struct request *request = find(ft_abi_handle_at(requests, i));

        if (request->handle)
            activate(request);
    }
}

void ft_requests_forget(struct ft_thread *self, ft_word request)
{
    struct request *entry;

    if (!ft_ledger_kept_by(self) || !request)
        return;
    entry = find(ft_abi_handle_at(request, 0));
    if (entry->handle && entry->persistent && entry->active && entry->sends)
        ft_rank_lose_track(); /* if it is being cancelled, it can be started again */
    erase(entry);
}

/* A poll is mostly for the same requests as the last. Storing them again would queue behind the
 * program's own stores, and keep its cache misses from overlapping. */
static bool is_awaited(int count, ft_word requests, bool any)
{
    ft_word differences = 0;

    if (count != awaited.count || any != awaited.any)
        return false;
    for (int i = 0; i < count; i++)
        differences |= awaited.handles[i] ^ ft_abi_handle_at(requests, i);
    return !differences;
}

ft_word ft_requests_await(struct ft_thread *self, int count, ft_word requests, bool any,
                          ft_word statuses)
{
    if (!ft_ledger_kept_by(self))
        return statuses;
    if (!used || !requests || count > MOST_AWAITED) {
        awaited.count = 0;
        if (used && requests)
            ft_rank_lose_track();
        return statuses;
    }
    if (!is_awaited(count, requests, any)) {
        awaited.count = 0;
        for (int i = 0; i < count; i++)
            awaited.handles[i] = ft_abi_handle_at(requests, i);
        awaited.count = count;
        awaited.any = any;
    }
    return wildcards && statuses == ft_abi.status_ignore ? (ft_word)awaited.statuses : statuses;
}

void ft_requests_completed(struct ft_thread *self, const int *done, const int *indices,
                           ft_word statuses)
{
    int count = indices ? 1 : awaited.count; /* any one, or all */

    if (done)
        count = *done;

    if (self != ft_ledger.keeper || !awaited.count || self->position == FT_OUTSIDE)
        return;
    for (int i = 0; i < count; i++) {
        int index = indices ? indices[i] : i;
        struct request *request = index >= 0 ? find(awaited.handles[index]) : NULL;

        if (!request || !request->handle || !request->active)
            continue;
        if (request->pending.kind == FT_NEED_MESSAGE)
            ft_ledger_count_receipt(request->pending.members, request->pending.peer,
                                    request->pending.tag, statuses + i * ft_abi.status_size);
        request->active = false;
        if (!request->persistent)
            erase(request);
    }
}

bool ft_requests_awaited(int index, struct ft_pending *pending, bool *any)
{
    const struct request *request;

    if (index >= awaited.count)
        return false;
    request = find(awaited.handles[index]);
    *pending = request->handle && request->active ? request->pending : (struct ft_pending){0};
    *any = awaited.any;
    return true;
}
