#include "shim/mpi/waits.h"

#include "shim/core/lifetime.h"
#include "shim/mpi/requests.h"

static bool has_company(void)
{
    return ft_ledger.many_callers && !ft_lifetime_is_alone(ft_ledger.keeper, false);
}

static uint64_t count_of(const uint64_t counts[FT_TAG_CLASSES], int tag_class)
{
    uint64_t total = 0;

    for (int i = 0; i < FT_TAG_CLASSES; i++)
        total += tag_class == FT_ANY || tag_class == i ? counts[i] : 0;
    return total;
}

static bool may_hear_from_itself(int tag_class)
{
    int me = ft_rank.number;

    return count_of(ft_rank.slot->sent[me], tag_class) !=
               count_of(ft_ledger.received[me], tag_class) ||
           has_company();
}

static struct ft_need need_of(struct ft_pending pending)
{
    const struct ft_members *members = pending.members;
    struct ft_need need = {.kind = pending.kind, .peer = FT_ANY, .count = pending.collectives};

    if (!members || ft_rank.slot->ledger_incomplete)
        return (struct ft_need){0};
    need.group = members->group->key;
    need.group_size = members->size;
    if (pending.kind != FT_NEED_MESSAGE)
        return need;
    need.tag_class = pending.tag < 0 ? FT_ANY : pending.tag % FT_TAG_CLASSES;
    need.count = 1;
    if (pending.peer >= 0 && pending.peer < members->size) {
        need.peer = ft_members_rank(members, pending.peer);
        need.count += count_of(ft_ledger.received[need.peer], need.tag_class);
        return need;
    }
    if (pending.peer != ft_abi.any_source || may_hear_from_itself(need.tag_class))
        return (struct ft_need){0};
    for (int i = 0; i < members->size; i++)
        if (ft_members_rank(members, i) != ft_rank.number)
            need.count += count_of(ft_ledger.received[ft_members_rank(members, i)], need.tag_class);
    return need;
}

/* A wait for all of several like messages needs one more for each. */
static void add_need(struct ft_wait *wait, struct ft_need need)
{
    for (int i = 0; i < wait->count && need.kind == FT_NEED_MESSAGE; i++) {
        struct ft_need *like = &wait->needs[i];

        if (like->kind == need.kind && like->peer == need.peer && like->group == need.group &&
            like->tag_class == need.tag_class) {
            like->count += !wait->any_will_do;
            return;
        }
    }
    if (wait->count < FT_MOST_NEEDS && (need.kind || wait->any_will_do))
        wait->needs[wait->count++] = need;
    else if (wait->any_will_do)
        wait->needs[0] = (struct ft_need){0};
}

static int receiver_of(const struct ft_thread *sender)
{
    const struct ft_members *members = ft_communicators_known(ft_abi_handle(sender->send_comm));
    int target = sender->send_target;

    return members && !ft_rank.slot->ledger_incomplete && target >= 0 && target < members->size
               ? ft_members_rank(members, target)
               : FT_ANY;
}

void ft_waits_publish(void)
{
    const volatile struct ft_activity *activity = ft_rank.activity;
    struct ft_wait *wait = &ft_rank.slot->wait;
    static uint64_t last_seen;
    uint64_t call = activity->calls;
    enum ft_stance stance = activity->inside;
    bool has_lasted = call == last_seen;
    struct ft_pending pending;

    /* The keeper's stores may come in any order, but all of them have by the next look. */
    last_seen = call;
    if (!ft_ledger.keeper || stance == FT_RETURNED || !has_lasted ||
        (wait->ticket == call && wait->count))
        return;
    wait->ticket = 0;
    atomic_thread_fence(memory_order_seq_cst);
    pending = (struct ft_pending){
        .peer = ft_ledger.source, .tag = ft_ledger.tag, .members = ft_ledger.members};
    wait->count = 0;
    wait->any_will_do = false;
    wait->receiver = stance == FT_IN_SEND ? receiver_of(ft_ledger.keeper) : FT_ANY;
    pending.kind = stance == FT_IN_COLLECTIVE ? FT_NEED_COLLECTIVE : FT_NEED_MESSAGE;
    pending.collectives = pending.members ? pending.members->group->collectives : 0;
    if (stance == FT_IN_COLLECTIVE || stance == FT_IN_RECEIVE)
        add_need(wait, need_of(pending));
    /* Another thread can end a wait, by cancelling its requests. */
    if (stance == FT_IN_WAIT && has_company())
        return;
    for (int i = 0; stance == FT_IN_WAIT && ft_requests_awaited(i, &pending, &wait->any_will_do);
         i++)
        add_need(wait, need_of(pending));
    /* What was read is consistent only if the keeper stayed in that one call throughout. */
    atomic_thread_fence(memory_order_seq_cst);
    if (activity->inside && activity->calls == call)
        wait->ticket = call;
}
