/* Reports that another release wrote. */
#include "tools/report/report.h"

#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "test/unit/units.h"
#include "tools/rescue/judge.h"

static struct ft_error error;

/* Every object has a member that no release knows, and two members hold what none could. */
static const char stored[] =
    "{\"format\": 1, \"run\": \"r\", \"outcome\": \"failed\", \"later\": {\"a\": [1, 2.5, null]},"
    " \"cause\": {\"kind\": \"meteor\", \"rank\": 2, \"later\": 1},"
    " \"exec\": {\"status\": 0, \"later\": 2},"
    " \"stacks\": [{\"ranks\": [0], \"call\": \"MPI_Bcast\", \"later\": 3}],"
    " \"files\": [{\"host\": \"h\", \"source\": \"/a\", \"state\": \"frozen\", \"later\": 4}]}";

static void expect_part_of(json_t *part, json_t *whole, const char *name)
{
    const char *key;
    json_t *value;
    size_t index;

    ck_assert_msg(whole, "%s is lost", name);
    json_object_foreach(part, key, value) expect_part_of(value, json_object_get(whole, key), key);
    json_array_foreach(part, index, value)
        expect_part_of(value, json_array_get(whole, index), name);
    ck_assert_msg(json_is_object(part) || json_is_array(part) || json_equal(part, whole),
                  "%s has changed", name);
}

/* A long report is read a file at a time. */
static json_t *with_more_files(size_t count)
{
    json_t *report = json_loads(stored, 0, NULL);

    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            json_object_get(report, "files"),
            json_pack("{ssssss}", "host", "h", "source", ft_format("/\"],\n%zu", i), "later", "}"));
    return report;
}

START_TEST(a_long_report_that_is_cut_short_is_refused)
{
    const char *path = disk_path(disk_work, FT_REPORT);
    json_t *report = with_more_files(2000);
    size_t length = json_dumpb(report, NULL, 0, 0);
    struct ft_run run;

    ck_assert(json_dump_file(report, path, 0) == 0 && truncate(path, length - 1 - _i) == 0);
    ck_assert_int_eq(ft_report_load(&run, disk_work, &error), -1);
    ck_assert_ptr_nonnull(strstr(error.text, "corrupt"));
    json_decref(report);
}

START_TEST(members_that_are_not_known_survive_a_rewrite)
{
    struct ft_entry file = ft_entry_new(0, "h", "/b");
    json_t *before = with_more_files(2000 * _i);
    struct ft_run merged;
    json_t *after;

    ck_assert_int_eq(json_dump_file(before, disk_path(disk_work, FT_REPORT), 0), 0);
    ck_assert_int_eq(
        ft_report_merge(&merged, disk_work, NULL, &(struct ft_run){.files = {&file, 1}}, &error),
        0);
    after = json_load_file(disk_path(disk_work, FT_REPORT), 0, NULL);
    expect_part_of(before, after, "the report");
    ck_assert_int_eq(json_array_size(json_object_get(after, "files")), 2 + 2000 * _i);
    ck_assert(!ft_entry_is_sound(merged.files.items));
    ft_run_free(&merged);
    json_decref(before);
    json_decref(after);
}

void add_report_tests(TCase *tests)
{
    tcase_add_loop_test(tests, members_that_are_not_known_survive_a_rewrite, 0, 2);
    tcase_add_loop_test(tests, a_long_report_that_is_cut_short_is_refused, 0, 4);
}
