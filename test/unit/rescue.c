/* What the rescue makes of each thing that the verifier can say. */
#include "tools/rescue/rescue.h"

#include "test/unit/model.h"
#include "test/unit/units.h"
#include "test/unit/verifier.h"

static struct content seen;

static struct ft_entry rescue_with(const enum ft_finding *findings, int count, int hangs)
{
    const char *state = ft_text(disk_path(disk_fast, "state"));
    struct ft_rescue rescue = {.occasion = FT_ON_DEATH,
                               .folder = ft_format("%s/run", disk_work),
                               .target = disk_work,
                               .host = &(struct ft_manifest){.host = "here", .states = {&state, 1}},
                               .verifier.hangs = hangs};
    struct ft_entry entry;

    verifier_will_find(findings, count);
    ft_rescue_states(&rescue);
    ck_assert_int_eq(rescue.files.count, 1);
    entry = rescue.files.items[0];
    ft_rescue_end(&rescue);
    ck_assert(content_of_file(&seen, entry.destination));
    return entry;
}

/* Only a last flush keeps the commit before it. */
static void write_two_commits(const char *folder)
{
    model_start(9, folder, UINT64_MAX);
    model_step();
    model_commit(FT_COMMIT_FINAL);
    model_change();
}

static const char *notes_of(struct ft_entry entry)
{
    const char *all = "";

    FT_EACH (note, entry.notes)
        all = ft_format("%s%s\n", all, *note);
    return all;
}

START_TEST(a_damaged_commit_gives_way_to_the_one_before)
{
    struct ft_entry entry;

    write_two_commits(_i ? disk_work : disk_fast);
    entry = rescue_with((enum ft_finding[]){FT_FOUND_DAMAGED}, 1, 0);
    ck_assert(entry.state == FT_FILE_ROLLED_BACK && entry.verified);
    ck_assert(content_equals(&seen, model_committed(model.acknowledged - 1)));
    ck_assert_has(notes_of(entry), "a later commit failed verification");
    model_stop();
}

START_TEST(what_is_damaged_throughout_never_takes_the_name)
{
    enum ft_finding findings[] = {FT_FOUND_DAMAGED, FT_FOUND_DAMAGED, FT_FOUND_DAMAGED};
    struct ft_entry entry;

    write_two_commits(disk_fast);
    entry = rescue_with(findings, FT_COUNT(findings), 0);
    ck_assert(entry.state == FT_FILE_DAMAGED && !entry.verified);
    ck_assert_str_eq(entry.destination, disk_path(disk_work, "case.h5.damaged"));
    ck_assert(content_equals(&seen, &model.now));
    ck_assert_int_eq(access(disk_path(disk_work, "case.h5"), F_OK), -1);
    model_stop();
}

START_TEST(a_file_that_only_reads_as_it_was_found_is_unverified)
{
    struct ft_entry entry;

    write_two_commits(disk_fast);
    entry = rescue_with((enum ft_finding[]){FT_FOUND_DAMAGED, FT_FOUND_DAMAGED}, 2, 0);
    ck_assert(entry.state == FT_FILE_UNVERIFIED && !ft_entry_is_sound(&entry));
    ck_assert(content_equals(&seen, &model.now));
    model_stop();
}

/* The second time, the verifier has hung so often that it is not asked. */
START_TEST(a_commit_that_cannot_be_checked_is_saved_and_said_to_be_unchecked)
{
    struct ft_entry entry;

    write_two_commits(disk_fast);
    entry = rescue_with((enum ft_finding[]){FT_FOUND_UNKNOWN}, 1, _i * 100);
    ck_assert(ft_entry_is_unchecked(&entry));
    ck_assert_int_eq(verifier_questions, !_i);
    ck_assert(content_equals(&seen, model_committed(model.acknowledged)));
    ck_assert_has(notes_of(entry), "was not checked");
    model_stop();
}

void add_rescue_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_damaged_commit_gives_way_to_the_one_before, 0, 2);
    tcase_add_test(tests, what_is_damaged_throughout_never_takes_the_name);
    tcase_add_test(tests, a_file_that_only_reads_as_it_was_found_is_unverified);
    tcase_add_loop_test(tests, a_commit_that_cannot_be_checked_is_saved_and_said_to_be_unchecked, 0,
                        2);
}
