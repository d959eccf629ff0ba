#include "test/model/rules.h"

#include "common/deadlines.h"

#define LONG_TIME (1000 * FT_SECOND)

struct rank ranks[RANKS];

bool rules_fit(const struct operation *send, const struct operation *receive)
{
    const struct call *wanted = receive->call;

    return is_send(send) && send->call->object == wanted->object &&
           target_of(send) == receive->rank &&
           (wanted->peer == WILD || objects[wanted->object].ranks[wanted->peer] == send->rank) &&
           (wanted->tag == WILD || wanted->tag == send->call->send_tag);
}

static struct operation *first_fitting(const struct operation *receive)
{
    struct operation *first = NULL;

    for (int rank = 0; rank < RANKS; rank++)
        EACH_OPERATION (send, rank)
            if (send->arrival && !send->match && rules_fit(send, receive) &&
                (!first || send->arrival < first->arrival))
                first = send;
    return first;
}

void rules_match(int rank)
{
    EACH_OPERATION (receive, rank)
        if (receive->verb == RECEIVE && !receive->match &&
            (receive->match = first_fitting(receive)))
            receive->match->match = receive;
}

bool rules_deliver(int from, int to)
{
    static long arrivals;

    EACH_OPERATION (send, from)
        if (is_send(send) && !send->arrival && target_of(send) == to) {
            send->arrival = ++arrivals;
            rules_match(to);
            return true;
        }
    return false;
}

static bool is_same_call(const struct operation *a, const struct operation *b)
{
    bool are_inits = a->call->form == PERSISTENT && a->venue < OBJECTS;

    return a->call->form == b->call->form &&
           (are_inits || (a->call->signature.name == b->call->signature.name &&
                          a->call->signature.root == b->call->signature.root));
}

static bool has_come(int place, const struct operation *own)
{
    EACH_OPERATION (other, objects[own->call->object].ranks[place])
        if (other->verb == COLLECTIVE && other->venue == own->venue && other->number == own->number)
            return is_same_call(own, other);
    return false;
}

bool rules_is_met(const struct operation *operation)
{
    if (operation->verb == PROBE)
        return first_fitting(operation);
    for (int place = 0;
         operation->verb == COLLECTIVE && place < objects[operation->call->object].size; place++)
        if (!has_come(place, operation))
            return false;
    return operation->verb == COLLECTIVE || operation->match;
}

static bool can_be_early(const struct operation *operation)
{
    const struct ft_signature *call = &operation->call->signature;
    bool is_root = place_of(operation->call->object, operation->rank) == call->root;

    if (!operation->may_be_early || operation->verb != COLLECTIVE)
        return operation->may_be_early && operation->verb == SEND;
    if (operation->call->form == PERSISTENT && operation->venue < OBJECTS)
        return true;
    if (call->pattern == FT_PATTERN_FROM_ROOT)
        return is_root || has_come(call->root, operation);
    return call->pattern == FT_PATTERN_TO_ROOT ? !is_root : call->pattern != FT_PATTERN_ALL;
}

/* Once a member has left without a collective, the program is wrong, and the others' calls are not
 * made to wait for those that have yet to come. */
static bool lacks_leaver(const struct operation *operation)
{
    const struct members *members = &objects[operation->call->object];

    for (int place = 0; operation->verb == COLLECTIVE && place < members->size; place++)
        if (ranks[members->ranks[place]].slot->phase == FT_PHASE_LEFT &&
            !has_come(place, operation))
            return operation->call->object < COMMS;
    return false;
}

bool rules_can_finish(const struct operation *operation)
{
    return !operation->is_done &&
           (rules_is_met(operation) || (can_be_early(operation) && !lacks_leaver(operation)));
}

bool rules_can_return(int rank, enum verb verb)
{
    bool all = true;
    bool any = false;

    EACH_OPERATION (operation, rank)
        if (!operation->is_collected && operation->is_request == (verb >= WAIT_ALL)) {
            all &= operation->is_done;
            any |= operation->is_done;
        }
    return verb == WAIT_ANY ? any : all;
}

/* A bit for each rank that takes part in it. */
static unsigned ends_of(const struct operation *operation)
{
    const struct members *members = &objects[operation->call->object];
    unsigned ends = 1U << operation->rank;

    if (is_send(operation))
        return ends | 1U << target_of(operation);
    if (operation->verb != COLLECTIVE && operation->call->peer != WILD)
        return ends | 1U << members->ranks[operation->call->peer];
    for (int place = 0; place < members->size; place++)
        ends |= 1U << members->ranks[place];
    return ends;
}

bool rules_may_stall(const struct operation *operation)
{
    for (int rank = 0; rank < RANKS; rank++)
        if ((ends_of(operation) >> rank & 1) && ranks[rank].host != ranks[operation->rank].host)
            return true;
    return operation->call->object == SHARED_FILE;
}

static bool is_transfer(const struct operation *operation)
{
    if (operation->is_done || !rules_is_met(operation))
        return false;
    return is_send(operation) ? !operation->match->is_done : operation->verb == COLLECTIVE;
}

/* A member that has finished a collective has no more part in it. */
static unsigned busy_ends_of(const struct operation *transfer)
{
    unsigned ends = 0;

    if (is_send(transfer))
        return ends_of(transfer);
    for (int rank = 0; rank < RANKS; rank++)
        EACH_OPERATION (other, rank)
            if (other->verb == COLLECTIVE && other->venue == transfer->venue &&
                other->number == transfer->number && !other->is_done)
                ends |= 1U << rank;
    return ends;
}

static int any_of(unsigned ends)
{
    int rank;

    do
        rank = chance(RANKS);
    while (!(ends >> rank & 1));
    return rank;
}

static bool can_end_on_host(const struct operation *operation)
{
    bool is_on_its_way = is_send(operation) && !operation->arrival;

    return !rules_may_stall(operation) &&
           (is_on_its_way || (!operation->is_done && rules_is_met(operation)));
}

static void limit_one_of(unsigned ends, int blocks, int64_t times[RANKS])
{
    int64_t *time = &times[any_of(ends)];

    *time = (int64_t)ft_min(*time, FT_WAIT_QUIET + blocks * FT_WAIT_BLOCK_MOVED - 1);
}

/* Returns a bit for each rank that has a transfer under way. */
static unsigned limit_by_transfers(int64_t times[RANKS])
{
    unsigned busy = 0;

    for (int rank = 0; rank < RANKS; rank++)
        EACH_OPERATION (operation, rank)
            if (is_transfer(operation)) {
                busy |= busy_ends_of(operation);
                limit_one_of(busy_ends_of(operation), operation->call->blocks, times);
            } else if (can_end_on_host(operation)) {
                limit_one_of(ends_of(operation), 0, times);
            }
    return busy;
}

static bool is_about_to_go(const struct operation *operation, unsigned busy)
{
    if (!rules_can_finish(operation))
        return false;
    if (rules_is_met(operation))
        return is_send(operation) && operation->match->is_collected;
    return !(ends_of(operation) & busy);
}

void rules_quiet_times(int64_t times[RANKS], const bool can_return[RANKS])
{
    unsigned busy;

    for (int rank = 0; rank < RANKS; rank++)
        times[rank] = can_return[rank] ? 0 : LONG_TIME;
    busy = limit_by_transfers(times);
    for (int rank = 0; rank < RANKS; rank++)
        EACH_OPERATION (operation, rank)
            if (is_about_to_go(operation, busy))
                times[rank] = 0;
}
