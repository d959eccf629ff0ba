#include "tools/guardian/hub/deadlock.h"

void ft_deadlock_read_wait(struct ft_waits *waits, const struct ft_slot *slot, int rank,
                           const char *call)
{
    const struct ft_wait *shared = &slot->wait;
    uint64_t ticket = shared->ticket;
    size_t before = waits->count;

    for (int i = 0; i < shared->count && i < FT_MOST_NEEDS; i++) {
        struct ft_need need = shared->needs[i];

        FT_APPEND(*waits, (struct ft_awaited){rank, (int64_t)ticket, call, shared->any_will_do,
                                              need.kind, need.peer, need.tag_class, need.group_size,
                                              (int64_t)need.group, (int64_t)need.count});
    }
    atomic_thread_fence(memory_order_acquire);
    if (shared->ticket != ticket || ticket != slot->activity.calls)
        waits->count = before;
}

struct ft_share ft_deadlock_share(struct ft_slot *slot, int rank, const char *host,
                                  const struct ft_awaited *need)
{
    uint64_t closing = slot->closing_group;
    bool has_left = ft_phase_has_left(slot->phase) || (closing && closing != (uint64_t)need->group);
    const struct ft_group *group = ft_slot_group(slot, (uint64_t)need->group);
    bool is_member = group && group->key == (uint64_t)need->group;
    struct ft_share share = {
        .departed = 1, .culprit = rank, .left_at = slot->left_at, .host = host};

    if (!has_left || slot->ledger_incomplete || need->kind == FT_NEED_NOTHING ||
        (need->peer == FT_ANY ? !is_member : need->peer != rank))
        return (struct ft_share){0};
    if (need->kind == FT_NEED_COLLECTIVE)
        return group && group->collectives < (uint64_t)need->count ? share : (struct ft_share){0};
    for (int i = 0; i < FT_TAG_CLASSES; i++)
        if (need->tag_class == FT_ANY || need->tag_class == i)
            share.supplied += (int64_t)slot->sent[need->rank][i];
    return share;
}

/* A need that several ranks could meet is blamed on the one that left first, as far as is known. */
void ft_deadlock_add(struct ft_share *sum, struct ft_share part)
{
    struct ft_share first =
        part.departed && (!sum->departed || part.left_at < sum->left_at) ? part : *sum;

    first.departed = sum->departed + part.departed;
    first.supplied = sum->supplied + part.supplied;
    *sum = first;
}

size_t ft_deadlock_call_length(struct ft_waits waits, size_t first)
{
    size_t end = first;

    while (end < waits.count && waits.items[end].rank == waits.items[first].rank)
        end++;
    return end - first;
}

static bool is_hopeless(const struct ft_awaited *need, const struct ft_share *share)
{
    int64_t sources = need->peer == FT_ANY ? need->group_size - 1 : 1;

    return share->departed && (need->kind == FT_NEED_COLLECTIVE ||
                               (share->departed == sources && share->supplied < need->count));
}

const struct ft_cause *ft_deadlock_judge(const struct ft_awaited *needs,
                                         const struct ft_share *shares, size_t count)
{
    const struct ft_share *proof = NULL;
    struct ft_cause cause;

    for (size_t i = count; i-- > 0;)
        if (is_hopeless(&needs[i], &shares[i]))
            proof = &shares[i];
        else if (needs[i].any_will_do)
            return NULL;
    if (!proof)
        return NULL;
    cause = ft_cause_new(FT_CAUSE_DEADLOCK, proof->culprit, proof->host);
    cause.waiting_rank = needs->rank;
    cause.waiting_call = needs->call;
    return ft_cause_keep(cause);
}
