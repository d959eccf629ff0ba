/* What the rescue makes of each thing that the verifier can say, and of a journal in doubt. */
#include "tools/rescue/rescue.h"

#include <stdio.h>

#include "test/unit/model.h"
#include "test/unit/units.h"
#include "test/unit/verifier.h"

static struct content seen;

/* Runs STEP of RESCUE on the model's host, after one that gave EARLIER. It must tell of one file.
 */
static struct ft_entry run(void (*step)(struct ft_rescue *), struct ft_rescue rescue,
                           struct ft_entry *earlier)
{
    const char *state = ft_text(disk_path(disk_fast, "state"));
    const char *odd = ft_text(disk_path(disk_fast, "[odd]"));
    struct ft_entry entry;

    rescue.folder = ft_format("%s/run", disk_work);
    rescue.target = rescue.target ? rescue.target : disk_work;
    rescue.host = &(struct ft_manifest){
        .host = "here", .states = {&state, 1}, .fast_path = {&odd, 1}, .include = "*.log"};
    rescue.earlier = (struct ft_entries){earlier, earlier != NULL};
    step(&rescue);
    ck_assert_int_eq(rescue.files.count + rescue.problems.count, 1);
    entry = rescue.files.count
                ? rescue.files.items[0]
                : (struct ft_entry){.reason = rescue.problems.items[0], .destination = ""};
    ft_rescue_end(&rescue);
    content_of_file(&seen, entry.destination);
    return entry;
}

static struct ft_entry rescue_after(struct ft_entry *earlier)
{
    return run(ft_rescue_states, (struct ft_rescue){.occasion = FT_ON_DEATH}, earlier);
}

static struct ft_entry rescue_with(const enum ft_finding *findings, int count, int hangs)
{
    verifier_will_find(findings, count);
    return run(ft_rescue_states,
               (struct ft_rescue){.occasion = FT_ON_DEATH, .verifier.hangs = hangs}, NULL);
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

static void lose_journal(void)
{
    ft_journal_remove(model.stem);
}

static void name_another_journal(void)
{
    model.record.identity++;
    close(ft_record_create(model.stem, &model.record, &(struct ft_error){0}));
}

static void append_after_closing(void)
{
    model_commit(FT_COMMIT_CLOSED);
    model.now.bytes[model.now.length] = 'x';
    ck_assert(pwrite(model.fd, "x", 1, (off_t)model.now.length++) == 1);
}

static void fail_to_mark(void)
{
    ck_assert(mkdir(ft_format("%s.foreign", model.stem), 0700) == 0);
    ft_record_mark(model.stem, FT_FAULT_FOREIGN);
    rmdir(ft_format("%s.foreign", model.stem));
}

static const struct {
    void (*spoil)(void);
    const char *reason;
} doubts[] = {{lose_journal, "journal is missing"},
              {name_another_journal, "not the one that its record names"},
              {append_after_closing, "something else has changed it"},
              {fail_to_mark, "journal is missing"}};

START_TEST(a_file_whose_journal_is_in_doubt_is_copied_as_found_and_never_called_sound)
{
    struct ft_entry entry;

    write_two_commits(disk_fast);
    doubts[_i].spoil();
    entry = rescue_after(NULL);
    ck_assert(entry.state == FT_FILE_UNVERIFIED && content_equals(&seen, &model.now));
    ck_assert_has(entry.reason, doubts[_i].reason);
    model_stop();
}

START_TEST(a_sound_copy_stays_the_best_when_a_later_one_is_in_doubt_or_fails)
{
    struct ft_entry sound;
    struct ft_entry entry;

    write_two_commits(disk_fast);
    sound = rescue_after(NULL);
    model_step();
    ck_assert(ftruncate(model.journal.current->fd, 9) == 0);
    ck_assert_has(rescue_after(&sound).reason, "truncated");
    lose_journal();
    entry = rescue_after(&sound);
    ck_assert(ft_entry_is_sound(&entry) &&
              content_equals(&seen, model_committed(model.acknowledged - 1)));
    ck_assert_has(entry.as_found->destination, "case.h5.unverified");
    ck_assert(content_of_file(&seen, entry.as_found->destination) &&
              content_equals(&seen, &model.now));
    model_stop();
}

START_TEST(an_empty_file_is_listed_and_takes_no_name)
{
    write_two_commits(disk_fast);
    lose_journal();
    ck_assert(ftruncate(model.fd, 0) == 0);
    ck_assert_has(rescue_after(NULL).reason, "it is empty");
    ck_assert_int_eq(access(disk_path(disk_work, "case.h5"), F_OK), -1);
    model_stop();
}

START_TEST(a_file_in_place_is_not_rolled_back_under_its_living_writer)
{
    struct ft_error error;
    struct ft_record record;
    struct ft_entry entry;

    write_two_commits(disk_work);
    ck_assert(ft_record_claim(ft_record_open(model.stem, O_RDWR, &record, &error)));
    entry = rescue_after(NULL);
    ck_assert_has(entry.reason, "its writer is still alive");
    ck_assert(!ft_entry_is_sound(&entry) && content_equals(&seen, &model.now));
    model_stop();
}

START_TEST(a_copy_never_replaces_its_own_source)
{
    struct ft_rescue snapshot = {.occasion = FT_ON_REQUEST, .target = disk_fast};

    write_two_commits(disk_fast);
    ck_assert_has(run(ft_rescue_states, snapshot, NULL).reason, "the file itself");
    ck_assert(content_of_file(&seen, model.record.path) && content_equals(&seen, &model.now));
    model_stop();
}

/* The second time, the program has taken the copy's name for a file of its own. */
START_TEST(a_copy_on_suspicion_is_withdrawn_unless_it_has_changed)
{
    struct ft_entry saved;

    write_two_commits(disk_fast);
    saved = run(ft_rescue_states, (struct ft_rescue){.occasion = FT_ON_SUSPICION}, NULL);
    if (_i)
        content_to_file(&(struct content){.length = 3}, saved.destination);
    ck_assert(run(ft_rescue_withdraw, (struct ft_rescue){0}, &saved).withdrawn);
    ck_assert_int_eq(access(saved.destination, F_OK) == 0, _i);
    model_stop();
}

START_TEST(a_later_copy_takes_the_place_of_one_that_had_to_take_another_name)
{
    struct ft_entry saved;

    /* This comes first, since a file that is newer than the job's keeps its name. */
    content_to_file(&(struct content){.length = 3}, disk_path(disk_work, "case.h5"));
    write_two_commits(disk_fast);
    saved = run(ft_rescue_states, (struct ft_rescue){.occasion = FT_ON_SUSPICION}, NULL);
    ck_assert_has(saved.destination, "case.h5.saved");
    ck_assert_has(rescue_after(&saved).displaced, "case.h5.~1~");
    ck_assert_int_eq(access(saved.destination, F_OK), -1);
    model_stop();
}

START_TEST(a_folder_keeps_its_name)
{
    write_two_commits(disk_fast);
    ck_assert(mkdir(disk_path(disk_work, "case.h5"), 0700) == 0);
    ck_assert_has(rescue_after(NULL).destination, "case.h5.rescued");
    ck_assert(content_equals(&seen, model_committed(model.acknowledged)));
    model_stop();
}

START_TEST(an_included_file_is_found_under_any_folder_name_and_a_failed_copy_is_told)
{
    struct ft_entry entry;

    ck_assert(mkdir(disk_path(disk_fast, "[odd]"), 0700) == 0);
    content_to_file(&(struct content){.length = 3}, disk_path(disk_fast, "[odd]/a.log"));
    entry = run(ft_rescue_included, (struct ft_rescue){.target = "/dev/null/work"}, NULL);
    ck_assert(entry.state == FT_FILE_LOST);
    ck_assert_has(entry.reason, "/dev/null");
    entry = run(ft_rescue_included, (struct ft_rescue){0}, &entry);
    ck_assert(entry.state == FT_FILE_UNVERIFIED && seen.length == 3);
}

void add_rescue_tests(TCase *tests)
{
    tcase_add_loop_test(tests,
                        a_file_whose_journal_is_in_doubt_is_copied_as_found_and_never_called_sound,
                        0, FT_COUNT(doubts));
    tcase_add_test(tests, a_sound_copy_stays_the_best_when_a_later_one_is_in_doubt_or_fails);
    tcase_add_test(tests, an_empty_file_is_listed_and_takes_no_name);
    tcase_add_test(tests, a_file_in_place_is_not_rolled_back_under_its_living_writer);
    tcase_add_test(tests, a_copy_never_replaces_its_own_source);
    tcase_add_loop_test(tests, a_copy_on_suspicion_is_withdrawn_unless_it_has_changed, 0, 2);
    tcase_add_test(tests, a_later_copy_takes_the_place_of_one_that_had_to_take_another_name);
    tcase_add_test(tests, a_folder_keeps_its_name);
    tcase_add_test(tests,
                   an_included_file_is_found_under_any_folder_name_and_a_failed_copy_is_told);
    tcase_add_loop_test(tests, a_damaged_commit_gives_way_to_the_one_before, 0, 2);
    tcase_add_test(tests, what_is_damaged_throughout_never_takes_the_name);
    tcase_add_test(tests, a_file_that_only_reads_as_it_was_found_is_unverified);
    tcase_add_loop_test(tests, a_commit_that_cannot_be_checked_is_saved_and_said_to_be_unchecked, 0,
                        2);
}
