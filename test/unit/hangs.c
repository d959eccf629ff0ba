/* The hang detector, on seeded random jobs, against a model that looks at each rank. */
#include "tools/guardian/hub/hangs.h"

#include "common/deadlines.h"
#include "test/unit/units.h"

enum doing { COMPUTING, BLOCKED, IN_DESTRUCTORS, LEFT, FINALIZED, DOINGS };

struct moment {
    struct ft_job job;
    struct ft_census census;
    int doing[DOINGS];
    bool has_session, has_other_job, is_partly_seen;
    int64_t still;
};

/* No time lies between a timeout and the beats that are allowed after it. */
static struct moment random_moment(unsigned seed)
{
    static const int seconds[] = {0, 4, 6, 30, 61, 100000};
    struct moment moment = {.job.ranks = 1 + rand_r(&seed) % 4,
                            .still = seconds[rand_r(&seed) % FT_COUNT(seconds)] * FT_SECOND};
    int least = rand_r(&seed) % DOINGS;

    moment.job.settings.hang_timeout = rand_r(&seed) % 2 * 20 * FT_SECOND;
    moment.job.settings.finalize_timeout = rand_r(&seed) % 2 * 5 * FT_SECOND;
    for (int rank = 0; rank < moment.job.ranks; rank++) {
        enum doing doing = least + rand_r(&seed) % (DOINGS - least);
        struct ft_census one = {.ranks = 1,
                                .blocked = doing == BLOCKED,
                                .sessions = rand_r(&seed) % 16 == 0,
                                .joined = rand_r(&seed) % 16 == 0,
                                .finalizing = doing != COMPUTING && doing != BLOCKED,
                                .left = doing == LEFT || doing == FINALIZED,
                                .finalized = doing == FINALIZED};

        if (rank && rand_r(&seed) % 16 == 0) {
            moment.is_partly_seen = true;
            continue;
        }
        moment.doing[doing]++;
        moment.has_session |= one.sessions;
        moment.has_other_job |= one.joined;
        ft_hangs_add(&moment.census, &one);
    }
    return moment;
}

static bool may_be_ended(const struct moment *moment)
{
    const struct ft_settings *settings = &moment->job.settings;
    bool all_in_finalize = !moment->doing[COMPUTING] && !moment->doing[BLOCKED];

    if (moment->is_partly_seen || moment->has_other_job ||
        moment->doing[FINALIZED] == moment->job.ranks)
        return false;
    return (settings->hang_timeout && moment->still > settings->hang_timeout) ||
           (all_in_finalize && !moment->has_session && settings->finalize_timeout &&
            moment->still > settings->finalize_timeout);
}

START_TEST(only_a_timeout_that_the_user_set_ends_a_job)
{
    int seen[FT_HANG_OR_OTHER_JOB + 1] = {0};

    for (unsigned seed = 0; seed < 100000; seed++) {
        struct moment moment = random_moment(seed);
        enum ft_hang finding = ft_hangs_judge(&moment.job, &moment.census, moment.still, false);
        bool ends = finding == FT_HANG_IN_FINALIZE || finding == FT_HANG_ANYWHERE;

        if (ends != may_be_ended(&moment))
            ck_abort_msg("seed %u gives %d", seed, finding);
        if ((finding == FT_HANG_LONG_WAIT || finding == FT_HANG_LONG_FINALIZE) &&
            (moment.doing[COMPUTING] || moment.still <= FT_WAIT_SUSPICION))
            ck_abort_msg("seed %u is suspected for nothing", seed);
        seen[finding]++;
    }
    for (size_t i = 0; i < FT_COUNT(seen); i++)
        ck_assert_int_gt(seen[i], 100);
}

START_TEST(a_host_that_has_lost_the_others_still_applies_the_timeout)
{
    struct ft_job job = {.ranks = 4, .settings.hang_timeout = FT_SECOND};
    struct ft_census half = {.ranks = 2, .blocked = 2};

    ck_assert_int_eq(ft_hangs_judge(&job, &half, 9 * FT_SECOND, true), FT_HANG_ANYWHERE);
    ck_assert_int_eq(ft_hangs_judge(&job, &half, 9 * FT_SECOND, false), FT_HANG_NONE);
}

void add_hang_tests(TCase *tests)
{
    tcase_add_test(tests, only_a_timeout_that_the_user_set_ends_a_job);
    tcase_add_test(tests, a_host_that_has_lost_the_others_still_applies_the_timeout);
}
