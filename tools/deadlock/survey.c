#include "tools/deadlock/survey.h"

enum { MOST_CONTEXTS_ASKED = 1 << 16 };

struct ft_seen_rank ft_survey_glance(const struct ft_slot *slot, int rank, bool polls)
{
    const struct ft_ledger *ledger = &slot->ledger;
    struct ft_seen_rank seen = {.rank = rank, .standing = FT_WORKING};
    enum ft_phase phase;

    atomic_thread_fence(memory_order_acquire);
    phase = slot->phase;
    if (ft_phase_has_left(phase))
        seen.standing = FT_LEFT;
    else if (ft_activity_is_blocking(&slot->activity) && !slot->waits_for_a_while)
        seen.standing = FT_BLOCKED;
    else if (polls)
        seen.standing = FT_POLLS;
    seen.ticket = __atomic_load_n(&slot->activity.calls, __ATOMIC_ACQUIRE);
    seen.call = slot->activity.name;
    seen.left_at = slot->left_at;
    seen.is_finalizing = phase != FT_PHASE_RUNNING && !slot->activity.inside;
    seen.is_inside =
        slot->activity.inside || polls || phase == FT_PHASE_FINALIZING || phase == FT_PHASE_LEFT;
    seen.has_company = slot->has_company;
    seen.is_counted = !ledger->is_incomplete && ledger->context_count;
    seen.has_loose_counts = ledger->has_loose_counts;
    seen.has_unlisted_sends = ledger->has_unlisted_sends;
    seen.returns_errors = ledger->contexts[0].returns_errors;
    return seen;
}

static bool is_sending(enum ft_stance stance)
{
    return stance == FT_IN_SEND || stance == FT_IN_EXCHANGE;
}

static bool is_receiving(enum ft_stance stance)
{
    return stance == FT_IN_RECEIVE || stance == FT_IN_EXCHANGE;
}

static void add(struct ft_survey *survey, int rank, bool is_awaited, struct ft_operation operation)
{
    FT_APPEND(survey->operations, (struct ft_seen_operation){.rank = rank,
                                                             .is_awaited = is_awaited,
                                                             .operation = operation,
                                                             .bytes = FT_UNBOUNDED});
}

/* The blocking send and receive come after all that have been posted. */
static void add_blocking(struct ft_survey *survey, const struct ft_ledger *ledger, int rank,
                         enum ft_stance stance)
{
    struct ft_operation send = ledger->send;
    struct ft_operation receive = ledger->receive;

    send.number = receive.number = FT_LAST_POSTED;
    if (is_sending(stance))
        add(survey, rank, true, send);
    if (stance == FT_IN_EXCHANGE || (stance == FT_IN_SEND && send.kind == FT_OP_SYNC_SEND))
        survey->operations.items[survey->operations.count - 1].bytes = ledger->send_bytes;
    if (is_receiving(stance))
        add(survey, rank, true, receive);
    if (stance == FT_IN_COLLECTIVE || stance == FT_IN_OBJECT_COLLECTIVE)
        add(survey, rank, true,
            ft_ledger_last_collective(ledger,
                                      stance == FT_IN_COLLECTIVE ? ledger->comm : ledger->object));
    if (stance == FT_IN_CALL || (stance == FT_IN_WAIT && !ledger->awaited_count))
        add(survey, rank, true, (struct ft_operation){.kind = FT_OP_UNKNOWN});
}

static struct ft_seen_operation operation_of(const struct ft_ledger *ledger,
                                             const struct ft_request *request, int ranks)
{
    struct ft_seen_operation seen = {.operation = request->operation, .bytes = request->bytes};
    const struct ft_operation *operation = &seen.operation;

    if (request->is_buffered) {
        seen.operation.kind = FT_OP_NONE;
    } else if (operation->kind == FT_OP_COLLECTIVE) {
        seen.parent = request->parent;
    } else if (ft_operation_is_send(operation) && operation->peer >= 0 && operation->peer < ranks) {
        const struct ft_tally *now =
            &ft_ledger_traffic(ledger, operation->peer)
                 ->sent[ft_tally_place(operation->context, operation->tag)];

        seen.later =
            (struct ft_tally){now->count - request->tally.count, now->keys - request->tally.keys,
                              now->checks - request->tally.checks};
    }
    return seen;
}

/* Returns whether all have been added. */
static bool add_requests(struct ft_survey *survey, struct ft_ledger *ledger, int rank, int ranks,
                         bool waits, size_t most)
{
    bool is_awaited[FT_MOST_REQUESTS] = {false};
    bool has_unknown = false;
    bool is_whole = true;

    for (int i = 0; waits && i < ledger->awaited_count && i < FT_MOST_AWAITED; i++) {
        const struct ft_request *request = ft_ledger_request(ledger, ledger->awaited[i]);

        is_awaited[request - ledger->requests] = true;
        has_unknown |= !request->handle && ledger->awaited[i] != ledger->null_request;
    }
    for (int i = 0; ledger->request_count && i < FT_MOST_REQUESTS; i++) {
        const struct ft_request *request = &ledger->requests[i];
        struct ft_seen_operation seen;

        if (!request->handle || !request->is_active)
            continue;
        is_whole &= survey->operations.count < most;
        if (!is_whole)
            break;
        seen = operation_of(ledger, request, ranks);
        seen.rank = rank;
        seen.is_awaited = is_awaited[i];
        FT_APPEND(survey->operations, seen);
    }
    if (has_unknown || !is_whole)
        add(survey, rank, waits, (struct ft_operation){.kind = FT_OP_UNKNOWN});
    return is_whole;
}

void ft_survey_add_waits(struct ft_survey *survey, struct ft_slot *slot, struct ft_seen_rank seen,
                         int ranks, size_t most)
{
    enum ft_stance stance = FT_RETURNED;

    if (seen.standing == FT_BLOCKED)
        stance = slot->activity.inside;
    else if (seen.standing == FT_POLLS)
        stance = slot->activity.polled;
    seen.any_will_do = stance == FT_IN_WAIT && slot->ledger.awaits_any;
    if (seen.standing != FT_WORKING && seen.is_counted) {
        add_blocking(survey, &slot->ledger, seen.rank, stance);
        seen.has_loose_counts |=
            !add_requests(survey, &slot->ledger, seen.rank, ranks, stance == FT_IN_WAIT, most);
    }
    /* Another thread can end a wait, by cancelling its requests. */
    if (stance == FT_IN_WAIT && seen.has_company && seen.standing == FT_BLOCKED) {
        add(survey, seen.rank, true, (struct ft_operation){.kind = FT_OP_UNKNOWN});
        seen.any_will_do = true;
    }
    FT_APPEND(survey->ranks, seen);
}

static int compare_contexts(const void *left, const void *right)
{
    return FT_ORDER(((const struct ft_asked_context *)left)->id,
                    ((const struct ft_asked_context *)right)->id);
}

static bool is_message(const struct ft_operation *operation)
{
    return operation->kind > FT_OP_NONE && operation->kind != FT_OP_COLLECTIVE;
}

struct ft_survey ft_survey_question(const struct ft_survey *first, int ranks)
{
    struct ft_survey question = {0};
    struct ft_map asked = {0};

    do
        FT_APPEND(question.receivers, 0);
    while ((int)question.receivers.count <= ranks / 8);
    FT_EACH (seen, first->operations) {
        const struct ft_operation *operation = &seen->operation;
        int receiver = operation->kind == FT_OP_RECEIVE ? seen->rank : operation->peer;

        if (is_message(operation) && receiver >= 0 && receiver < ranks)
            question.receivers.items[receiver / 8] |= 1 << receiver % 8;
        if (operation->kind > FT_OP_NONE && !ft_map_get(&asked, operation->context) &&
            question.contexts.count < MOST_CONTEXTS_ASKED) {
            ft_map_set(&asked, operation->context, true);
            FT_APPEND(question.contexts,
                      (struct ft_asked_context){operation->context,
                                                is_message(operation) ? 0 : seen->parent});
        }
    }
    ft_map_clear(&asked);
    FT_SORT(question.contexts, compare_contexts);
    return question;
}

static bool is_receiver(const struct ft_survey *question, int rank)
{
    return (size_t)rank / 8 < question->receivers.count &&
           question->receivers.items[rank / 8] >> rank % 8 & 1;
}

static void add_memberships(struct ft_survey *survey, const struct ft_ledger *ledger, int rank,
                            const struct ft_survey *question)
{
    for (int i = 0; question->contexts.count && i < ledger->context_count && i < FT_MOST_CONTEXTS;
         i++) {
        struct ft_context_name name = {ledger->contexts[i].id, ""};
        bool is_named = !ledger->names[i][0];

        if (!bsearch(&(struct ft_asked_context){.id = name.context}, question->contexts.items,
                     question->contexts.count, sizeof *question->contexts.items, compare_contexts))
            continue;
        FT_APPEND(survey->memberships, (struct ft_membership){rank, ledger->contexts[i]});
        FT_EACH (other, survey->names)
            is_named |= other->context == name.context;
        memcpy(name.text, ledger->names[i], sizeof name.text - 1);
        if (!is_named)
            FT_APPEND(survey->names, name);
    }
}

static const struct ft_context *context_of(const struct ft_ledger *ledger, uint64_t id)
{
    for (int i = 0; i < ledger->context_count && i < FT_MOST_CONTEXTS; i++)
        if (ledger->contexts[i].id == id)
            return &ledger->contexts[i];
    return NULL;
}

/* A member that has not made a persistent collective has not started it. A ledger that has never
 * been full lists all that its rank has made. */
static void add_unmade(struct ft_survey *survey, const struct ft_ledger *ledger, int rank,
                       const struct ft_survey *question)
{
    FT_EACH (asked, question->contexts) {
        const struct ft_context *parent = asked->parent ? context_of(ledger, asked->parent) : NULL;

        if (parent && ledger->context_count < FT_MOST_CONTEXTS && !context_of(ledger, asked->id))
            FT_APPEND(survey->memberships,
                      (struct ft_membership){
                          rank, {.id = asked->id, .size = parent->size, .place = parent->place}});
    }
}

static void add_tallies(struct ft_survey *survey, const struct ft_tally *tallies, int from, int to,
                        int64_t sign)
{
    for (int i = 0; i < FT_TALLIES; i++)
        if (tallies[i].count)
            FT_APPEND(survey->tallies,
                      (struct ft_seen_tally){to,
                                             from,
                                             i,
                                             {sign * tallies[i].count, sign * tallies[i].keys,
                                              sign * tallies[i].checks}});
}

/* What is counted is set right for the blocking call that the rank is in. */
static void add_traffic(struct ft_survey *survey, const struct ft_slot *slot, int rank, int peer,
                        const struct ft_survey *question)
{
    const struct ft_ledger *ledger = &slot->ledger;
    const struct ft_operation *receive = &ledger->receive;
    struct ft_traffic traffic = *ft_ledger_traffic(ledger, peer);
    enum ft_stance stance = slot->activity.inside;

    if (is_sending(stance) && is_message(&ledger->send) && ledger->send.peer == peer)
        ft_tally_add(traffic.sent, ledger->send.context, ledger->send.tag, 1);
    if (is_receiving(stance) && is_message(receive) && receive->peer == peer && !ledger->is_probe &&
        !ft_operation_has_wildcard(receive))
        ft_tally_add(traffic.received, receive->context, receive->tag, -1);
    if (is_receiver(question, peer))
        add_tallies(survey, traffic.sent, rank, peer, 1);
    if (is_receiver(question, rank))
        add_tallies(survey, traffic.received, peer, rank, -1);
}

void ft_survey_add_counts(struct ft_survey *survey, struct ft_slot *slot, int rank, int ranks,
                          const struct ft_survey *question, size_t most)
{
    const struct ft_ledger *ledger = &slot->ledger;
    const uint8_t *used = ft_ledger_used(ledger, ranks);
    size_t before = survey->tallies.count;
    struct ft_seen_rank seen;
    bool is_whole;

    add_memberships(survey, ledger, rank, question);
    add_unmade(survey, ledger, rank, question);
    for (int peer = 0; peer < ranks && survey->tallies.count <= most; peer++)
        if ((used[peer] || peer == ledger->send.peer) &&
            (is_receiver(question, peer) || is_receiver(question, rank)))
            add_traffic(survey, slot, rank, peer, question);
    is_whole = survey->tallies.count <= most;
    if (!is_whole)
        survey->tallies.count = before;
    seen = ft_survey_glance(slot, rank, false);
    seen.is_counted &= is_whole;
    FT_APPEND(survey->ranks, seen);
}

#define LISTS(X) X(ranks) X(operations) X(contexts) X(receivers) X(memberships) X(names) X(tallies)

static void put(struct ft_packed *packed, const void *items, uint64_t size)
{
    memcpy(packed->items + packed->count, &size, sizeof size);
    if (size)
        memcpy(packed->items + packed->count + sizeof size, items, size);
    packed->count += sizeof size + size;
}

struct ft_packed ft_survey_pack(const struct ft_survey *survey)
{
    struct ft_packed packed = {0};
    size_t size = 0;

#define MEASURE(list) size += sizeof(uint64_t) + survey->list.count * sizeof *survey->list.items;
#define PUT(list) put(&packed, survey->list.items, survey->list.count * sizeof *survey->list.items);
    LISTS(MEASURE)
    packed.items = ft_list_grow(NULL, 0, size);
    LISTS(PUT)
    return packed;
}

/* Adds items of this SIZE, and returns where the list is now. Leaves REST with no items at a fault.
 */
static void *take(struct ft_packed *rest, void *items, size_t *count, size_t size)
{
    uint64_t length = UINT64_MAX;

    if (rest->items && rest->count >= sizeof length)
        memcpy(&length, rest->items, sizeof length);
    if (length == UINT64_MAX || length > rest->count - sizeof length || length % size) {
        rest->items = NULL;
        return items;
    }
    for (uint64_t at = 0; at < length; at += size) {
        items = ft_list_grow(items, *count, size);
        memcpy((char *)items + (*count)++ * size, rest->items + sizeof length + at, size);
    }
    rest->items += sizeof length + length;
    rest->count -= sizeof length + length;
    return items;
}

bool ft_survey_unpack(struct ft_survey *survey, struct ft_packed packed)
{
#define TAKE(list)                                                                                 \
    survey->list.items =                                                                           \
        take(&packed, survey->list.items, &survey->list.count, sizeof *survey->list.items);
    LISTS(TAKE)
    return packed.items;
}

void ft_survey_free(struct ft_survey *survey)
{
#define FREE(list) FT_CLEAR(survey->list);
    LISTS(FREE)
}
