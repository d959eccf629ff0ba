#include "store/publish.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/io.h"
#include "test/unit/model.h"
#include "test/unit/units.h"

static struct content content;
static struct ft_error error;

static void put(const char *name, const char *text)
{
    content.length = snprintf((char *)content.bytes, MODEL_LARGEST, "%s", text);
    content_to_file(&content, disk_path(disk_work, name));
}

static const char *get(const char *path)
{
    content_of_file(&content, path);
    content.bytes[content.length] = '\0';
    return (const char *)content.bytes;
}

START_TEST(nothing_is_silently_overwritten)
{
    static const struct {
        const char *there, *if_taken, *destination, *displaced;
    } cases[] = {
        {NULL, NULL, "case", NULL},          {"", NULL, "case", NULL},
        {"new", NULL, "case", NULL},         {"old", NULL, "case", "case.~2~"},
        {NULL, ".unverified", "case", NULL}, {"old", ".unverified", "case.unverified", NULL}};
    struct ft_publication publication = {.name = strdupa(disk_path(disk_work, "case")),
                                         .if_taken = cases[_i].if_taken};

    put("case.~1~", "older");
    put("temporary", "new");
    if (cases[_i].there)
        put("case", cases[_i].there);
    ck_assert_int_eq(ft_publish(disk_path(disk_work, "temporary"), &publication, &error), 0);
    ck_assert_str_eq(publication.destination, disk_path(disk_work, cases[_i].destination));
    ck_assert_str_eq(get(publication.destination), "new");
    ck_assert_str_eq(publication.displaced,
                     cases[_i].displaced ? disk_path(disk_work, cases[_i].displaced) : "");
    ck_assert_str_eq(get(disk_path(disk_work, "case.~2~")), cases[_i].displaced ? "old" : "");
    ck_assert_str_eq(get(disk_path(disk_work, "case.~1~")), "older");
}

static int publish_many(int publisher)
{
    struct ft_publication publication = {.name = strdupa(disk_path(disk_work, "case"))};
    char text[32];

    for (int i = 0; i < 50; i++) {
        snprintf(text, sizeof text, "%d", publisher * 50 + i);
        put(text, text);
        if (ft_publish(disk_path(disk_work, text), &publication, &error) < 0)
            return 1;
    }
    return 0;
}

START_TEST(rival_publishers_lose_no_copy)
{
    bool found[200] = {0};
    glob_t files;
    int status;

    disk_quirks = _i ? LINK_REFUSED | SLOW_RENAMES : 0;
    for (int publisher = 0; publisher < 4; publisher++)
        if (fork() == 0)
            _exit(publish_many(publisher));
    while (wait(&status) > 0)
        ck_assert_int_eq(status, 0);
    ck_assert_int_eq(glob(disk_path(disk_work, "case*"), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        if (*get(files.gl_pathv[i]))
            found[strtol((const char *)content.bytes, NULL, 10)] = true;
    globfree(&files);
    for (size_t i = 0; i < FT_COUNT(found); i++)
        ck_assert_msg(found[i], "copy %zu is lost", i);
}

START_TEST(planted_links_are_not_followed)
{
    put("victim", "precious");
    ck_assert(symlink(disk_path(disk_work, "victim"), disk_path(disk_fast, "stem.undo0")) == 0);
    ck_assert(symlink(disk_path(disk_work, "victim"), disk_path(disk_fast, "stem.undo0.new")) == 0);
    ck_assert(symlink(disk_work, disk_path(disk_fast, "state")) == 0);
    ck_assert_int_eq(ft_io_open_own(disk_path(disk_fast, "stem.undo0"), O_RDWR, &error), -1);
    ck_assert_has(error.text, "stem.undo0 is a symbolic link");
    ck_assert_int_eq(ft_io_make_private(disk_path(disk_fast, "state"), &error), -1);
    ck_assert_has(error.text, "state is a symbolic link");
    ck_assert_int_ge(ft_io_replace(disk_path(disk_fast, "stem.undo0"), "x", 1, 0600, false, &error),
                     0);
    ck_assert_str_eq(get(disk_path(disk_work, "victim")), "precious");
}

START_TEST(publishing_again_leaves_no_backup_wherever_it_is_cut_off)
{
    for (long call = 1, reached = true; reached; call++) {
        struct ft_publication publication = {.name = strdupa(disk_path(disk_work, "case"))};

        put("case", "new");
        put("temporary", "new");
        disk_plan(MISHAP_CRASH, call);
        ft_publish(disk_path(disk_work, "temporary"), &publication, &error);
        reached = disk_recover();
        ck_assert_str_eq(get(publication.name), "new");
        ck_assert_int_eq(access(disk_path(disk_work, "case.~1~"), F_OK), -1);
    }
}

void add_publish_tests(TCase *tests)
{
    tcase_add_test(tests, publishing_again_leaves_no_backup_wherever_it_is_cut_off);
    tcase_add_loop_test(tests, nothing_is_silently_overwritten, 0, 6);
    tcase_add_loop_test(tests, rival_publishers_lose_no_copy, 0, 2);
    tcase_add_test(tests, planted_links_are_not_followed);
}
