#include "test/model/obstacles.h"

#include "test/model/library.h"
#include "test/model/rules.h"

static bool is_unreceived(const struct operation *send)
{
    return is_send(send) && (!send->match || !send->match->is_collected);
}

static bool are_alike(const struct operation *a, const struct operation *b)
{
    return a->rank == b->rank && a->call->object == b->call->object &&
           a->call->send_tag == b->call->send_tag;
}

static bool had_choice(const struct operation *receive)
{
    if (receive->verb != RECEIVE || receive->is_collected || !receive->match)
        return false;
    for (int rank = 0; rank < RANKS; rank++)
        EACH_OPERATION (send, rank)
            if (is_unreceived(send) && rules_fit(send, receive) && !are_alike(send, receive->match))
                return true;
    return false;
}

static unsigned tally_of(const struct operation *send)
{
    const struct ft_context_entry *entry =
        ft_contexts_find(ranks[send->rank].counting.contexts,
                         ft_contexts_key(FT_OBJECT_COMM, FIRST_OBJECT + send->call->object));

    return target_of(send) * FT_TALLIES + ft_tally_place(entry->context->id, send->call->send_tag);
}

/* Beside an open send, all that has been sent since counts too. */
static bool is_crowded(const struct operation *send)
{
    const struct operation *second = NULL;

    EACH_OPERATION (other, send->rank) {
        bool is_later = !send->is_collected && other > send;

        if (!is_send(other) || tally_of(other) != tally_of(send) || are_alike(other, send) ||
            !(is_later || (is_unreceived(send) && is_unreceived(other))))
            continue;
        if (other->call->object != send->call->object || (second && !are_alike(second, other)))
            return true;
        second = other;
    }
    return false;
}

static bool is_awaited(const struct operation *operation)
{
    const struct rank *rank = &ranks[operation->rank];
    enum ft_stance stance = rank->slot->activity.inside;

    if (operation->is_collected)
        return false;
    if (stance == FT_IN_WAIT)
        return !rank->slot->ledger.awaits_any;
    return stance == FT_IN_EXCHANGE && !operation->is_request;
}

static bool may_be_stalled(const struct operation *operation)
{
    bool has_unmet = false;

    if (!is_awaited(operation) || !rules_is_met(operation) || !rules_may_stall(operation))
        return false;
    EACH_OPERATION (other, operation->rank)
        has_unmet |= is_awaited(other) && !rules_is_met(other);
    return has_unmet;
}

static bool is_forgotten_by_a_member(const struct operation *operation)
{
    if (operation->verb != COLLECTIVE || operation->venue >= OBJECTS || operation->is_collected ||
        rules_is_met(operation))
        return false;
    for (int rank = 0; rank < RANKS; rank++)
        if (ranks[rank].collectives[operation->venue] >= operation->number + FT_RECENT_COLLECTIVES)
            return true;
    return false;
}

enum obstacle obstacle_now(void)
{
    for (int rank = 0; rank < RANKS; rank++)
        EACH_OPERATION (operation, rank) {
            if (had_choice(operation))
                return WILDCARD_HAD_CHOICE;
            if (is_send(operation) && is_crowded(operation))
                return CROWDED_TALLY;
            if (may_be_stalled(operation))
                return TRANSFER_MAY_STALL;
            if (is_forgotten_by_a_member(operation))
                return CALL_FORGOTTEN;
        }
    return NO_OBSTACLE;
}

const char *obstacle_name(enum obstacle obstacle)
{
    static const char *const names[OBSTACLES] = {[WILDCARD_HAD_CHOICE] = "a wildcard's choice",
                                                 [CROWDED_TALLY] = "a crowded tally",
                                                 [TRANSFER_MAY_STALL] = "a transfer that may stall",
                                                 [CALL_FORGOTTEN] = "a collective of long ago"};

    return names[obstacle];
}
