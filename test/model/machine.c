#include "test/model/machine.h"

#include <stdlib.h>
#include <string.h>

#include "shim/core/lifetime.h"
#include "shim/mpi/requests.h"
#include "test/model/library.h"
#include "test/model/rules.h"

static const struct program *program;

struct ft_slot *machine_slot(int rank)
{
    return ranks[rank].slot;
}

int machine_host(int rank)
{
    return ranks[rank].host;
}

bool machine_has_left(int rank)
{
    return ranks[rank].slot->phase == FT_PHASE_LEFT;
}

long machine_returns(int rank)
{
    return ranks[rank].returns;
}

static void become(int rank)
{
    ranks[ft_rank.number].counting = ft_counting;
    ft_counting = ranks[rank].counting;
    ft_rank.number = rank;
    ft_rank.slot = ranks[rank].slot;
    ft_rank_activate(true);
}

static struct operation *post(int rank, const struct call *call, enum verb verb)
{
    struct operation *operation = &ranks[rank].operations[ranks[rank].count++];

    *operation = (struct operation){call, verb, rank, .venue = call->object,
                                    .may_be_early = call->verb != MAKE && chance(2)};
    if (verb == COLLECTIVE)
        operation->number = ++ranks[rank].collectives[call->object];
    if (verb == RECEIVE)
        rules_match(rank);
    return operation;
}

static bool can_return(int rank)
{
    return ranks[rank].is_inside &&
           rules_can_return(rank, program->calls[rank][ranks[rank].next].verb);
}

void machine_quiet_times(int64_t times[RANKS])
{
    bool is_free[RANKS];

    for (int rank = 0; rank < RANKS; rank++)
        is_free[rank] = can_return(rank);
    rules_quiet_times(times, is_free);
}

static struct ft_items items_of(const struct call *call)
{
    return (struct ft_items){call->blocks, BLOCK_TYPE};
}

static ft_word handle_of(const struct operation *operation)
{
    return FIRST_REQUEST + (operation - ranks[operation->rank].operations);
}

static struct ft_signature signature_of(const struct call *call, bool is_init)
{
    if (is_init)
        return (struct ft_signature){INIT_NAME, FT_PATTERN_UNKNOWN, FT_ANY};
    return (struct ft_signature){call->signature.name + NONBLOCKING_NAMES * call->form,
                                 call->signature.pattern, call->signature.root};
}

static enum ft_stance begin_collective(int rank, const struct call *call)
{
    struct operation *operation = post(rank, call, COLLECTIVE);
    ft_word request = handle_of(operation);

    if (call->object >= COMMS)
        ft_ledger_object_collective(ft_threads.main, library_kind(call->object),
                                    FIRST_OBJECT + call->object, signature_of(call, false).name);
    else
        ft_ledger_collective(ft_threads.main, FIRST_OBJECT + call->object,
                             signature_of(call, call->form == PERSISTENT));
    if (call->form != NONBLOCKING)
        return call->object >= COMMS ? FT_IN_OBJECT_COLLECTIVE : FT_IN_COLLECTIVE;
    operation->is_request = true;
    ft_requests_collective(ft_threads.main, library_kind(call->object), (ft_word)&request,
                           items_of(call));
    return FT_RETURNED;
}

static void start_persistent_collective(int rank, const struct call *call)
{
    long number = ranks[rank].operations[ranks[rank].count - 1].number;
    struct operation *operation = &ranks[rank].operations[ranks[rank].count++];
    ft_word request;

    *operation = (struct operation){call,
                                    COLLECTIVE,
                                    rank,
                                    0,
                                    (int)(call->object + OBJECTS * number),
                                    1,
                                    .may_be_early = chance(2),
                                    .is_request = true};
    request = handle_of(operation);
    ft_requests_persistent_collective(ft_threads.main, FIRST_OBJECT + call->object,
                                      (ft_word)&request, signature_of(call, false), items_of(call));
    ft_requests_start(ft_threads.main, 1, (ft_word)&request);
}

static void post_request(int rank, const struct call *call, enum ft_operation_kind kind)
{
    struct operation *operation = post(rank, call, call->verb);
    ft_word request = handle_of(operation);

    operation->is_request = true;
    ft_requests_message(ft_threads.main, kind, FIRST_OBJECT + call->object,
                        is_send(operation) ? call->target : call->peer,
                        is_send(operation) ? call->send_tag : call->tag, (ft_word)&request,
                        call->form == PERSISTENT ? FT_POSTING_PERSISTENT : 0, items_of(call));
    if (call->form == PERSISTENT)
        ft_requests_start(ft_threads.main, 1, (ft_word)&request);
}

static enum ft_stance begin_message(int rank, const struct call *call)
{
    enum ft_operation_kind kind = call->verb == SSEND ? FT_OP_SYNC_SEND : FT_OP_SEND;
    bool sends = call->verb != RECEIVE && call->verb != PROBE;
    bool receives = !sends || call->verb == EXCHANGE;

    if (call->form != BLOCKING) {
        post_request(rank, call, sends ? kind : FT_OP_RECEIVE);
        return FT_RETURNED;
    }
    if (sends) {
        post(rank, call, call->verb == SSEND ? SSEND : SEND);
        ft_ledger_sending(ft_threads.main, kind, FIRST_OBJECT + call->object, call->target,
                          call->send_tag);
    }
    if (call->verb == SSEND || call->verb == EXCHANGE)
        ft_ledger_weigh_send(ft_threads.main, call->blocks, BLOCK_TYPE);
    if (!receives)
        return FT_IN_SEND;
    post(rank, call, call->verb == PROBE ? PROBE : RECEIVE);
    ranks[rank].status =
        ft_ledger_receiving(ft_threads.main, call->verb == PROBE, FIRST_OBJECT + call->object,
                            call->peer, call->tag, ft_abi.status_ignore);
    return sends ? FT_IN_EXCHANGE : FT_IN_RECEIVE;
}

static enum ft_stance begin_wait(struct rank *self, int rank, const struct call *call)
{
    bool has_any = false;

    self->awaited_count = 0;
    EACH_OPERATION (operation, rank)
        if (operation->is_request) {
            bool is_null = operation->is_collected && operation->call->form != PERSISTENT;

            self->awaited[self->awaited_count++] =
                is_null ? ft_abi.request_null : handle_of(operation);
            has_any |= !operation->is_collected;
        }
    if (!has_any)
        return FT_RETURNED;
    self->status = ft_requests_await(ft_threads.main, self->awaited_count, (ft_word)self->awaited,
                                     call->verb == WAIT_ANY, ft_abi.status_ignore);
    return FT_IN_WAIT;
}

static void begin_call(int rank)
{
    struct rank *self = &ranks[rank];
    const struct call *call = &program->calls[rank][self->next];
    enum ft_stance stance;

    if (self->next == program->counts[rank]) {
        self->slot->phase = FT_PHASE_LEFT;
        return;
    }
    self->first_of_call = self->count;
    if (call->verb == COLLECTIVE || call->verb == MAKE)
        stance = begin_collective(rank, call);
    else
        stance = call->verb < COLLECTIVE ? begin_message(rank, call) : begin_wait(self, rank, call);
    self->slot->activity.calls++;
    self->slot->activity.inside = stance;
    self->is_inside = stance != FT_RETURNED;
    self->next += !self->is_inside;
}

static void fill_status(ft_word status, int index, const struct operation *receive)
{
    if (status != ft_abi.status_ignore && receive->verb == RECEIVE)
        memcpy((char *)status + index * ft_abi.status_size,
               (int[]){place_of(receive->call->object, receive->match->rank),
                       receive->match->call->send_tag},
               ft_abi.status_size);
}

static void end_wait(struct rank *self, int rank, bool any)
{
    int index = 0;

    EACH_OPERATION (operation, rank) {
        if (operation->is_request && operation->is_done && !operation->is_collected) {
            operation->is_collected = true;
            fill_status(self->status, any ? 0 : index, operation);
            if (any)
                break;
        }
        index += operation->is_request;
    }
    ft_requests_completed(ft_threads.main, NULL, any ? &index : NULL, self->status);
}

static void end_call(int rank)
{
    struct rank *self = &ranks[rank];
    const struct call *call = &program->calls[rank][self->next++];
    ft_word made =
        place_of(call->made, rank) < 0 ? ft_abi.comm_null : (ft_word)FIRST_OBJECT + call->made;

    for (int i = self->first_of_call; i < self->count; i++) {
        struct operation *operation = &self->operations[i];

        operation->is_collected = true;
        fill_status(self->status, 0, operation);
        if (is_send(operation))
            ft_ledger_sent(ft_threads.main, 0);
        if (operation->verb == RECEIVE)
            ft_ledger_received(ft_threads.main, 0, (call->peer | call->tag) >= 0, self->status);
    }
    if (call->verb >= WAIT_ALL)
        end_wait(self, rank, call->verb == WAIT_ANY);
    if (call->verb == MAKE)
        ft_ledger_created(ft_threads.main, library_kind(call->made), FIRST_OBJECT + call->object,
                          (ft_word)&made, call->made < COMMS);
    if (call->verb == COLLECTIVE && call->form == PERSISTENT)
        start_persistent_collective(rank, call);
    self->slot->activity.inside = FT_RETURNED;
    self->is_inside = false;
    self->returns++;
}

static bool step(int rank, bool may_finish)
{
    int count = ranks[rank].count;

    if (!machine_has_left(rank) && (!ranks[rank].is_inside || can_return(rank))) {
        become(rank);
        (ranks[rank].is_inside ? end_call : begin_call)(rank);
        return true;
    }
    for (int first = chance(MOST_OPERATIONS), i = 0; may_finish && i < count; i++) {
        struct operation *operation = &ranks[rank].operations[(first + i) % count];

        if (rules_can_finish(operation))
            return operation->is_done = true;
    }
    for (int first = chance(RANKS), i = 0; may_finish && i < RANKS; i++)
        if (rules_deliver(rank, (first + i) % RANKS))
            return true;
    return false;
}

/* Transfers are mostly slower than ranks, so that many of those are seen blocked. */
bool machine_step(void)
{
    int first = chance(RANKS);

    for (int i = chance(3) ? 0 : RANKS; i < 2 * RANKS; i++)
        if (step((first + i) % RANKS, i >= RANKS))
            return true;
    return false;
}

void machine_print(void)
{
    static const char *const verbs[] = {"send",       "ssend", "receive", "probe",  "",
                                        "collective", "make",  "waitall", "waitany"};

    for (int rank = 0; rank < RANKS; rank++) {
        printf("# rank %d is in %s\n", rank,
               ranks[rank].is_inside ? verbs[program->calls[rank][ranks[rank].next].verb]
                                     : "no call");
        EACH_OPERATION (operation, rank) {
            const struct call *call = operation->call;

            if (operation->is_collected && rules_is_met(operation))
                continue;
            printf("#   %s, form %d, on %d: ", verbs[operation->verb], call->form, call->object);
            if (operation->verb == COLLECTIVE)
                printf("number %ld, name %d, pattern %d, root %d", operation->number,
                       call->signature.name, call->signature.pattern, call->signature.root);
            else
                printf("place %d, tag %d", is_send(operation) ? call->target : call->peer,
                       is_send(operation) ? call->send_tag : call->tag);
            printf("%s%s%s\n", rules_is_met(operation) ? ", met" : "",
                   operation->is_done ? ", done" : "",
                   operation->is_collected ? ", collected" : "");
        }
    }
}

void machine_start(const struct program *played)
{
    static struct ft_job job = {.ranks = RANKS};

    program = played;
    ft_rank.job = &job;
    for (int rank = 0; rank < RANKS; rank++) {
        struct ft_slot *slot = ranks[rank].slot
                                   ? ranks[rank].slot
                                   : aligned_alloc(64, ft_slot_size(RANKS) / 64 * 64 + 64);

        memset(&slot->ledger, 0, ft_slot_size(RANKS) - offsetof(struct ft_slot, ledger));
        slot->activity = (struct ft_activity){0};
        slot->phase = FT_PHASE_RUNNING;
        slot->has_company = false;
        ranks[rank].slot = slot;
        ranks[rank].host = program->hosts[rank];
        ranks[rank].next = ranks[rank].count = 0;
        ranks[rank].is_inside = false;
        memset(ranks[rank].collectives, 0, sizeof ranks[rank].collectives);
        become(rank);
        ft_threads.main = ft_threads_self();
        ft_ledger_start();
    }
}

void machine_end(void)
{
    for (int rank = 0; rank < RANKS; rank++) {
        become(rank);
        for (struct ft_members *members = ft_counting.contexts->members.first, *next; members;
             members = next) {
            next = members->next;
            free(members);
        }
        free(ft_counting.contexts);
        free(ft_counting.statuses);
    }
}
