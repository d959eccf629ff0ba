/* The ledger and the deadlock proof together, on seeded random programs.
 *
 * A program is a list of events in an order in which they can happen, so it is correct. Each rank
 * plays its part in a process of its own, as the wrappers would. At every wait it is judged against
 * every set of the other ranks that could have left by then. */
#include "shim/mpi/ledger.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "shim/core/lifetime.h"
#include "shim/mpi/requests.h"
#include "shim/mpi/waits.h"
#include "test/unit/units.h"
#include "tools/guardian/hub/deadlock.h"

enum { RANKS = 4, EVENTS = 60, WORLD = 1, COMMS = 6, WILD = -2, IGNORE = 1, SLOT_ROOM = 1 << 20 };

static const struct {
    int size;
    int ranks[RANKS];
} comms[COMMS] = {{0},         {4, {0, 1, 2, 3}}, {4, {3, 2, 1, 0}},
                  {2, {2, 0}}, {3, {1, 3, 0}},    {4, {0, 1, 2, 3}}};

struct event {
    bool collective, any_source, any_tag, nonblocking;
    int comm, from, to, tag; /* ranks are places in the communicator */
};

struct ft_abi ft_abi = {.handle_size = sizeof(ft_word),
                        .world = WORLD,
                        .status_ignore = IGNORE,
                        .status_size = 2 * sizeof(int),
                        .any_source = WILD,
                        .any_tag = WILD,
                        .thread_multiple = 3,
                        .congruent = 1};

static struct event events[EVENTS];
static char *last_slots; /* each rank's, as it left */
static struct verdicts {
    int waits, count;
    int64_t culprit;
} * verdicts;

bool ft_lifetime_is_alone(const struct ft_thread *thread, bool counts_idle)
{
    (void)thread, (void)counts_idle;
    return true;
}

static int give_zero(ft_word comm, int *result)
{
    (void)comm;
    return *result = 0;
}

static int give_size(ft_word comm, int *size)
{
    *size = comms[comm].size;
    return 0;
}

static int compare(ft_word a, ft_word b, int *likeness)
{
    *likeness = memcmp(&comms[a], &comms[b], sizeof *comms) ? 2 : ft_abi.congruent;
    return 0;
}

static int give_group(ft_word comm, ft_word *group)
{
    *group = comm;
    return 0;
}

static int translate(ft_word group, int count, const int *places, ft_word world, int *ranks)
{
    (void)world;
    for (int i = 0; i < count; i++)
        ranks[i] = comms[group].ranks[places[i]];
    return 0;
}

static int succeed(void)
{
    return 0;
}

struct ft_mpi ft_mpi = {.Query_thread = succeed,
                        .Group_free = succeed,
                        .Comm_test_inter = give_zero,
                        .Comm_size = give_size,
                        .Comm_compare = compare,
                        .Comm_group = give_group,
                        .Group_translate_ranks = translate};

static struct ft_slot *last_slot(int rank)
{
    return (struct ft_slot *)(last_slots + rank * SLOT_ROOM);
}

static bool is_in(int comm, int rank)
{
    for (int i = 0; i < comms[comm].size; i++)
        if (comms[comm].ranks[i] == rank)
            return true;
    return false;
}

static struct event random_event(unsigned *seed)
{
    struct event event = {.collective = rand_r(seed) % 4 == 0,
                          .any_source = rand_r(seed) % 3 == 0,
                          .any_tag = rand_r(seed) % 3 == 0,
                          .nonblocking = rand_r(seed) % 2,
                          .comm = 1 + rand_r(seed) % (COMMS - 1),
                          .tag = rand_r(seed) % 20};

    event.from = rand_r(seed) % comms[event.comm].size;
    event.to = rand_r(seed) % comms[event.comm].size;
    return event;
}

static void judge(enum ft_stance stance)
{
    struct ft_waits waits = {0};

    ft_rank.activity->calls++;
    ft_rank.activity->inside = stance;
    ft_threads.main->position = FT_IN_MPI;
    ft_waits_publish(); /* which needs two looks */
    ft_waits_publish();
    ft_deadlock_read_wait(&waits, ft_rank.slot, ft_rank.number, "a call");
    verdicts->waits += waits.count > 0;
    for (int left = 0; waits.count && left < 1 << RANKS; left++) {
        struct ft_share share = {0};
        const struct ft_cause *cause;

        for (int rank = 0; rank < RANKS; rank++)
            if (rank != ft_rank.number && (left >> rank & 1))
                ft_deadlock_add(&share, ft_deadlock_share(last_slot(rank), rank, "", waits.items));
        if ((cause = ft_deadlock_judge(waits.items, &share, 1))) {
            verdicts->count++;
            verdicts->culprit = cause->rank;
        }
    }
    FT_CLEAR(waits);
}

static void wait_for(const struct event *event)
{
    struct ft_thread *self = ft_threads.main;
    int source = event->any_source ? WILD : event->from;
    int tag = event->any_tag ? WILD : event->tag;
    ft_word request = 77;
    ft_word status = IGNORE;

    if (event->nonblocking && event->collective)
        ft_requests_collective(self, event->comm, (ft_word)&request, false);
    else if (event->nonblocking)
        ft_requests_receive(self, event->comm, source, tag, (ft_word)&request, false);
    else if (event->collective)
        ft_ledger_collective(self, event->comm);
    else
        status = ft_ledger_expect(self, event->comm, source, tag, IGNORE);
    if (event->nonblocking)
        status = ft_requests_await(self, 1, (ft_word)&request, false, IGNORE);
    judge(event->nonblocking ? FT_IN_WAIT : event->collective ? FT_IN_COLLECTIVE : FT_IN_RECEIVE);
    if (status != IGNORE)
        memcpy((void *)status, (int[]){event->from, event->tag}, ft_abi.status_size);
    if (event->nonblocking)
        ft_requests_completed(self, NULL, NULL, status);
    else if (!event->collective)
        ft_ledger_received(self, status);
}

/* EXTRA, if not NULL, is a last wait that no other rank takes part in. */
static void play(int rank, struct ft_slot *slot, const struct event *extra)
{
    int status;

    if (fork() != 0) {
        wait(&status);
        ck_assert_int_eq(status, 0);
        return;
    }
    ft_rank.number = rank;
    ft_rank.job = &(struct ft_job){.ranks = RANKS};
    ft_rank.slot = slot;
    ft_rank_activate(true);
    ft_threads.main = ft_threads_self();
    ft_ledger_start();
    for (ft_word comm = WORLD + 1; comm < COMMS; comm++)
        if (is_in((int)comm, rank))
            ft_ledger_created(ft_threads.main, (ft_word)&comm);
    for (const struct event *event = events; event < events + EVENTS; event++) {
        const int *ranks = comms[event->comm].ranks;

        if (!event->collective && ranks[event->from] == rank)
            ft_ledger_send(ft_threads.main, event->comm, event->to, event->tag);
        if (event->collective ? is_in(event->comm, rank) : ranks[event->to] == rank)
            wait_for(event);
    }
    if (extra)
        wait_for(extra);
    _exit(slot->ledger_incomplete);
}

static void *share_memory(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void run_to_the_end(unsigned *seed)
{
    last_slots = share_memory(RANKS * SLOT_ROOM);
    verdicts = share_memory(sizeof *verdicts);
    for (int i = 0; i < EVENTS; i++)
        events[i] = random_event(seed);
    for (int rank = 0; rank < RANKS; rank++)
        play(rank, last_slot(rank), NULL);
    for (int rank = 0; rank < RANKS; rank++) {
        last_slot(rank)->phase = FT_PHASE_LEFT;
        last_slot(rank)->left_at = 1 + rank;
    }
    *verdicts = (struct verdicts){0};
}

START_TEST(no_wait_of_a_correct_program_is_a_deadlock)
{
    for (unsigned seed = 0; seed < 60; seed++) {
        run_to_the_end(&(unsigned){seed});
        for (int rank = 0; rank < RANKS; rank++)
            play(rank, share_memory(SLOT_ROOM), NULL);
        ck_assert_int_gt(verdicts->waits, EVENTS / 2);
        ck_assert_msg(!verdicts->count, "seed %u gives a verdict", seed);
    }
}

START_TEST(one_wait_too_many_is_a_deadlock_and_names_a_rank_that_could_have_ended_it)
{
    for (unsigned seed = 0; seed < 60; seed++) {
        unsigned state = seed;
        struct event extra;
        const int *ranks;

        run_to_the_end(&state);
        do
            extra = random_event(&state);
        while (extra.from == extra.to);
        ranks = comms[extra.comm].ranks;
        play(ranks[extra.to], share_memory(SLOT_ROOM), &extra);
        ck_assert_msg(verdicts->count, "seed %u gives no verdict", seed);
        ck_assert(is_in(extra.comm, (int)verdicts->culprit) &&
                  verdicts->culprit != ranks[extra.to]);
        if (!extra.collective && !extra.any_source)
            ck_assert_int_eq(verdicts->culprit, ranks[extra.from]);
    }
}

START_TEST(a_ledger_that_lost_track_proves_nothing)
{
    run_to_the_end(&(unsigned){1});
    for (int rank = 1; rank < RANKS; rank++)
        last_slot(rank)->ledger_incomplete = true;
    play(0, share_memory(SLOT_ROOM), &(struct event){.collective = true, .comm = WORLD});
    ck_assert_int_eq(verdicts->count, 0);
}

/* Each need is for one message, from a rank that stays, or left having sent it, or left without. */
START_TEST(a_wait_for_all_needs_one_hopeless_need_and_a_wait_for_any_needs_all)
{
    for (int any = 0; any < 2; any++)
        for (int mix = 0; mix < 27; mix++) {
            struct ft_awaited needs[3];
            struct ft_share shares[3];
            int hopeless = 0;

            for (int i = 0, rest = mix; i < 3; i++, rest /= 3) {
                needs[i] = (struct ft_awaited){.call = "",
                                               .any_will_do = any,
                                               .kind = FT_NEED_MESSAGE,
                                               .peer = i + 1,
                                               .count = 1};
                shares[i] = (struct ft_share){.departed = rest % 3 > 0,
                                              .supplied = rest % 3 == 1,
                                              .culprit = i + 1,
                                              .host = ""};
                hopeless += rest % 3 == 2;
            }
            ck_assert_int_eq(!!ft_deadlock_judge(needs, shares, 3),
                             any ? hopeless == 3 : hopeless > 0);
        }
}

void add_ledger_tests(TCase *tests)
{
    tcase_add_test(tests, no_wait_of_a_correct_program_is_a_deadlock);
    tcase_add_test(tests,
                   one_wait_too_many_is_a_deadlock_and_names_a_rank_that_could_have_ended_it);
    tcase_add_test(tests, a_ledger_that_lost_track_proves_nothing);
    tcase_add_test(tests, a_wait_for_all_needs_one_hopeless_need_and_a_wait_for_any_needs_all);
}
