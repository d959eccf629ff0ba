/* The agent's stages, in seeded random histories of a model hub, worker and ranks. Each of those
 * takes its next step after a random delay, on a clock that the test turns. */
#include "common/deadlines.h"
#include "test/unit/units.h"
#include "tools/guardian/agent/census.h"
#include "tools/guardian/agent/details.h"
#include "tools/guardian/agent/evidence.h"
#include "tools/guardian/agent/heartbeat.h"
#include "tools/guardian/agent/keeper.h"
#include "tools/guardian/agent/stages.h"
#include "tools/guardian/agent/uplink.h"
#include "tools/guardian/agent/worker.h"
#include "tools/guardian/core/guardian.h"

enum { RANKS = 3, TICKS = 3000, TASKS = FT_TASK_COMPLETE + 1 };

enum fate { HEALTHY, ABORTS, ABORTS_BESIDE_A_STUCK_RANK, FAILS_ELSEWHERE, FATES };

static struct world {
    unsigned seed;
    enum fate fate;
    struct ft_agent agent;
    struct ft_local ranks[RANKS];
    struct ft_message answer; /* the hub's, on its way */
    int64_t stopped_at;
    bool has_failed, busy;
    int started[TASKS], done_messages;
} world;

static int64_t clock_offset;

int __real_clock_gettime(clockid_t clock, struct timespec *time);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = __real_clock_gettime(clock, time);

    *time = ft_timespec(ft_nanoseconds(*time) + clock_offset);
    return result;
}

static bool now_and_then(int odds)
{
    return rand_r(&world.seed) % odds == 0;
}

static bool is_still(const struct ft_local *rank)
{
    return rank->dead || (rank->slot->stop && rank->slot->stopped == rank->slot->stop);
}

void ft_worker_start(enum ft_task task)
{
    ck_assert_msg(!world.busy, "two tasks at once");
    if (task == FT_TASK_RESCUE)
        ck_assert_msg(ft_ranks_all(is_still) ||
                          ft_now() - world.stopped_at >= FT_WAIT_SENTINELS(ft_guardian_timeout()),
                      "a rescue beside a rank that may still write");
    if (task == FT_TASK_SUCCEED || task == FT_TASK_MOP_UP)
        ck_assert(ft_ranks_all(ft_ranks_is_gone));
    world.busy = true;
    world.started[task]++;
}

bool ft_worker_is_busy(void)
{
    return world.busy;
}

bool ft_worker_is_settled(void)
{
    return world.done_messages;
}

const struct ft_run *ft_worker_result(void)
{
    static const struct ft_run nothing;

    ck_assert(!world.busy);
    return &nothing;
}

void ft_keeper_resume(void)
{
    ck_assert(!world.busy);
}

void ft_worker_acknowledge(void)
{
    ck_assert(!world.busy && world.done_messages);
}

static const struct ft_message rescue = {
    .type = FT_SAYS_RESCUE, .number = 1, .after_rescue = FT_JOB_LIKELY_ENDS};

void ft_uplink_send(struct ft_message message)
{
    world.done_messages += message.type == FT_SAYS_DONE;
    if (message.type == FT_SAYS_FAILED)
        world.answer = rescue;
    else if (message.type == FT_SAYS_DONE)
        world.answer = (struct ft_message){.type = FT_SAYS_RELEASE, .grace = -1, .recorded = true};
    else if (message.type == FT_SAYS_EXITED)
        world.answer = (struct ft_message){.type = FT_SAYS_COMPLETE};
}

const struct ft_cause *ft_evidence_of_unfinalized(const struct ft_local *rank)
{
    ck_abort_msg("MPI_Finalize has not failed on rank %d", rank->number);
    return NULL;
}

bool ft_evidence_is_in_handler(void)
{
    return false;
}

bool ft_details_is_complete(void)
{
    return now_and_then(3);
}

const struct ft_exception *ft_details_next_exception(void)
{
    return NULL;
}

void ft_details_add(struct ft_message *message, int64_t culprit)
{
    (void)message, (void)culprit;
}

void ft_heartbeat_end(bool work_left)
{
    ck_abort_msg("the agent gave up its ranks (%d)", work_left);
}

void ft_heartbeat_tell_launcher(const char *word)
{
    ck_assert_msg(world.done_messages, "\"%s\" came before the rescue", word);
}

void ft_census_send_beat(bool calm)
{
    ck_assert(!calm);
}

/* The launcher kills every rank once the first has been let go. */
static void step_rank(struct ft_local *rank)
{
    struct ft_slot *slot = rank->slot;
    bool is_stuck = world.fate == ABORTS_BESIDE_A_STUCK_RANK && rank->number == 1;

    if (world.fate != HEALTHY && slot->released)
        ck_assert_msg(world.done_messages, "a rank was let go before the files were saved");
    if (world.fate == HEALTHY ? slot->released : world.ranks[0].slot->released)
        rank->dead = true;
    else if (world.fate == HEALTHY && now_and_then(20))
        slot->phase = FT_PHASE_EXITING;
    if (!is_stuck) {
        slot->stopped = slot->stop;
        slot->saved = slot->save;
    }
}

static void tick(void)
{
    clock_offset += FT_TICK(ft_guardian_timeout());
    FT_EACH_RANK (rank)
        if (now_and_then(4))
            step_rank(rank);
    world.busy &= !now_and_then(8);
    if (now_and_then(40))
        ft_stages_obey(&world.agent, &(struct ft_message){.type = FT_SAYS_SAVE});
    if (world.fate != HEALTHY && !world.has_failed && now_and_then(30)) {
        world.has_failed = true;
        world.ranks[0].slot->failure.ready = world.fate != FAILS_ELSEWHERE;
        if (world.fate == FAILS_ELSEWHERE)
            world.answer = rescue;
        else
            ft_stages_fail(&world.agent, ft_cause_presumed());
    }
    if (world.answer.type && now_and_then(5)) {
        struct ft_message answer = world.answer;

        world.answer.type = FT_SAYS_NOTHING;
        ft_stages_obey(&world.agent, &answer);
    }
    if (!world.ranks[0].slot->stop)
        world.stopped_at = ft_now();
    ft_stages_advance(&world.agent);
}

START_TEST(every_history_ends_and_only_a_failure_stops_a_rank)
{
    ft_guardian.job.settings.timeout = 30 * FT_SECOND;
    for (unsigned seed = 0; seed < 300; seed++) {
        bool fails = _i != HEALTHY;

        world = (struct world){.seed = seed, .fate = _i};
        for (int i = 0; i < RANKS; i++) {
            world.ranks[i] = (struct ft_local){.next = i + 1 < RANKS ? &world.ranks[i + 1] : NULL,
                                               .number = i,
                                               .pid = INT_MAX,
                                               .birth = 1,
                                               .slot = aligned_alloc(64, sizeof(struct ft_slot))};
            memset(world.ranks[i].slot, 0, sizeof(struct ft_slot));
            world.ranks[i].slot->sentinel = 1;
        }
        ft_ranks = world.ranks;
        for (int i = 0; i < TICKS && world.agent.stage != FT_STAGE_ENDING; i++)
            tick();
        ck_assert_msg(world.agent.stage == FT_STAGE_ENDING, "seed %u stays at stage %d", seed,
                      world.agent.stage);
        ck_assert_int_eq(world.started[FT_TASK_RESCUE], fails);
        ck_assert_int_eq(world.started[FT_TASK_MOP_UP], fails);
        ck_assert_int_eq(world.started[FT_TASK_COMPLETE], !fails);
        FT_EACH_RANK (rank) {
            ck_assert(rank->slot->released && rank->slot->stop == fails);
            free(rank->slot);
        }
    }
    clock_offset = 0; /* the test's runner reads the clock too */
}

void add_agent_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_history_ends_and_only_a_failure_stops_a_rank, 0, FATES);
}
