/* The verdict and the plan, for every combination of evidence. No job and no disk take part. */
#include "tools/rescue/judge.h"

#include "test/unit/units.h"
#include "tools/rescue/plan.h"

/* Takes the next digit, in base COUNT, off NUMBER. */
static unsigned next(unsigned *number, unsigned count)
{
    unsigned digit = *number % count;

    *number /= count;
    return digit;
}

/* What can stand between a file and its commit. Returns false once NUMBER is past the last. */
static bool add_troubles(struct ft_evidence *evidence, unsigned number)
{
    evidence->journal = FT_JOURNAL_READ - next(&number, 4);
    evidence->fault = next(&number, 2) ? FT_FAULT_LIMIT : FT_FAULT_NONE;
    evidence->mark = next(&number, 2) ? FT_FAULT_FOREIGN : FT_FAULT_NONE;
    evidence->host_has_rebooted = next(&number, 2);
    evidence->is_of_another_file = next(&number, 2);
    evidence->is_torn_version = next(&number, 2);
    evidence->was_changed_by_others = next(&number, 2);
    evidence->is_last_resort = next(&number, 2);
    evidence->obstacle = next(&number, 2) ? "it is in use" : NULL;
    evidence->sync_failed = next(&number, 2);
    evidence->changed_during_check = next(&number, 2);
    return number == 0;
}

enum {
    FLUSHED = FT_FILE_FLUSHED,
    CLOSED = FT_FILE_CLOSED,
    ROLLED_BACK = FT_FILE_ROLLED_BACK,
    UNVERIFIED = FT_FILE_UNVERIFIED,
    DAMAGED = FT_FILE_DAMAGED
};

/* The state of a file with none of those troubles. */
/* clang-format off */
static const struct check {
    enum ft_finding finding;
    enum ft_gap gap;
    unsigned state_at[4];
} checks[] = {
    /*                                     flush        last flush  idle one  close */
    {FT_FOUND_SOUND,       FT_GAP_NONE,   {ROLLED_BACK, FLUSHED,    FLUSHED,  CLOSED}},
    {FT_FOUND_UNKNOWN,     FT_GAP_FILTER, {ROLLED_BACK, FLUSHED,    FLUSHED,  CLOSED}},
    {FT_FOUND_UNKNOWN,     FT_GAP_NONE,   {ROLLED_BACK, UNVERIFIED, FLUSHED,  CLOSED}},
    {FT_FOUND_NOTHING_YET, FT_GAP_NONE,   {ROLLED_BACK, UNVERIFIED, FLUSHED,  CLOSED}},
    {FT_FOUND_DAMAGED,     FT_GAP_NONE,   {DAMAGED,     DAMAGED,    DAMAGED,  DAMAGED}},
};
/* clang-format on */

/* Only the guardian writes a mirror, and it syncs the journal. So a reboot does no harm, and the
 * facts about other writers and versions cannot arise. */
static bool is_troubled(const struct ft_evidence *evidence)
{
    bool bears_on_source = evidence->mark || evidence->host_has_rebooted ||
                           evidence->is_of_another_file || evidence->is_torn_version;

    return evidence->journal != FT_JOURNAL_READ || evidence->fault ||
           evidence->was_changed_by_others || evidence->is_last_resort || evidence->obstacle ||
           evidence->sync_failed || evidence->changed_during_check ||
           (bears_on_source && !evidence->is_mirror);
}

static unsigned expected_state(const struct ft_evidence *evidence, const struct check *check)
{
    unsigned state = check->state_at[evidence->moment];

    if (state == DAMAGED)
        return evidence->may_be_part ? UNVERIFIED : DAMAGED;
    if (state == UNVERIFIED && evidence->has_no_structure)
        state = FLUSHED;
    if (state == UNVERIFIED || is_troubled(evidence))
        return UNVERIFIED;
    return evidence->is_mirror ? ROLLED_BACK : state;
}

/* Returns what is wrong, or NULL. An assertion that passes is too slow for this many. */
static const char *fault_in(const struct ft_evidence *evidence, const struct check *check)
{
    struct ft_verdict verdict = ft_judge(evidence);
    bool is_sound = verdict.state != FT_FILE_UNVERIFIED && verdict.state != FT_FILE_DAMAGED;
    bool is_rejected = evidence->finding == FT_FOUND_DAMAGED;

    if (verdict.state != expected_state(evidence, check))
        return "its state is wrong";
    if (verdict.is_verified != (evidence->finding == FT_FOUND_SOUND))
        return "`verified` is not what the verifier said";
    if (is_sound && (verdict.version != FT_VERSION_COMMIT || !verdict.is_exact || verdict.doubt))
        return "it is sound, but no exact commit";
    if (!is_sound && !verdict.doubt && !is_rejected)
        return "it is not sound, and no reason is given";
    if (verdict.wants_older != (!is_sound && !is_troubled(evidence)))
        return "only a commit that the verifier has not passed should give way to an older one";
    if (evidence->was_changed_by_others && verdict.version != FT_VERSION_FOREIGN)
        return "someone else's bytes could be rolled back";
    return NULL;
}

START_TEST(every_combination_of_evidence_has_the_state_of_the_table)
{
    unsigned rest = _i;
    const struct check *check = &checks[next(&rest, FT_COUNT(checks))];
    struct ft_evidence evidence = {
        .finding = check->finding, .gap = check->gap, .moment = next(&rest, 4)};

    for (unsigned kind = 0; kind < 16; kind++) {
        evidence.is_mirror = kind & 1;
        evidence.may_be_part = kind & 2;
        evidence.has_no_structure = kind & 4;
        evidence.is_in_place = kind & 8;
        for (unsigned troubles = 0; add_troubles(&evidence, troubles); troubles++)
            if (fault_in(&evidence, check))
                ck_abort_msg("kind %u, troubles %u: %s", kind, troubles,
                             fault_in(&evidence, check));
    }
}

static const char *fault_in_plan(const struct ft_evidence *evidence, enum ft_occasion occasion)
{
    const struct ft_permissions *may = &ft_permissions_on[occasion];
    bool job_goes_on_writing = occasion == FT_ON_REQUEST || occasion == FT_ON_SYNC;
    bool job_has_failed = occasion == FT_ON_FAILURE || occasion == FT_ON_DEATH;
    struct ft_endings endings = ft_plan_endings(evidence, may);
    struct ft_verdict verdict = ft_judge(evidence);
    enum ft_step step = ft_plan_step(evidence, may);
    bool displaces = !*endings.always && !endings.if_taken;

    if (step == FT_STEP_MEND_IN_PLACE && !job_has_failed)
        return "a job that may be healthy has its file changed";
    if (step == FT_STEP_COPY && job_goes_on_writing && verdict.version != FT_VERSION_COMMIT)
        return "it takes torn bytes";
    if (ft_plan_mirrors(evidence))
        return "a last flush goes into a mirror";
    if (step == FT_STEP_NONE && !evidence->is_mirror)
        return "a file is passed over in silence";
    if (displaces != (verdict.is_exact && occasion != FT_ON_SUSPICION))
        return "only an exact copy, of a job that is not just under suspicion, may displace a file";
    if (!verdict.is_exact && evidence->has_better_copy && !*endings.always)
        return "it could take the name that a sound copy is about to";
    return NULL;
}

START_TEST(no_plan_harms_a_job_or_displaces_a_better_file)
{
    for (unsigned kind = 0; kind < 8 * FT_COUNT(checks); kind++) {
        struct ft_evidence evidence = {.is_mirror = kind & 1,
                                       .is_in_place = kind & 2,
                                       .has_better_copy = kind & 4,
                                       .moment = FT_AT_LAST_FLUSH,
                                       .finding = checks[kind / 8].finding,
                                       .gap = checks[kind / 8].gap};

        for (unsigned troubles = 0; add_troubles(&evidence, troubles); troubles++)
            if (fault_in_plan(&evidence, _i))
                ck_abort_msg("kind %u, troubles %u: %s", kind, troubles,
                             fault_in_plan(&evidence, _i));
    }
}

START_TEST(a_file_of_which_nothing_is_known_is_not_sound)
{
    struct ft_verdict verdict = ft_judge(&(struct ft_evidence){0});

    ck_assert(verdict.state == FT_FILE_UNVERIFIED && verdict.version == FT_VERSION_FOREIGN);
}

void add_judge_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_combination_of_evidence_has_the_state_of_the_table, 0,
                        4 * FT_COUNT(checks));
    tcase_add_loop_test(tests, no_plan_harms_a_job_or_displaces_a_better_file, 0, FT_OCCASIONS);
    tcase_add_test(tests, a_file_of_which_nothing_is_known_is_not_sound);
}
