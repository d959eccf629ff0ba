/* The report's lock. */
#include "tools/run/lock.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/io.h"
#include "test/unit/units.h"
#include "tools/run/report.h"

static struct ft_error error;

static void leave_stale_lock(void)
{
    struct ft_lock lock;

    if (fork() == 0)
        _exit(ft_lock_take(&lock, disk_work, "report", FT_SECOND, &error) < 0);
    wait(NULL);
}

static int add_warning(int number)
{
    json_t *base = json_pack("{si ss ss}", "format", 1, "run", "run", "outcome", "running");

    return !ft_report_merge(disk_work, base,
                            json_pack("{s[o]}", "warnings", ft_json_format("%d", number)), &error);
}

/* All of them find the same dead holder at once. */
START_TEST(rivals_for_a_stale_lock_lose_no_update)
{
    enum { ROUNDS = 40, RIVALS = 6 };
    json_t *report;
    int status;

    for (int round = 0; round < ROUNDS; round++) {
        int gate[2];

        leave_stale_lock();
        ck_assert(pipe(gate) == 0);
        for (int rival = 0; rival < RIVALS; rival++)
            if (fork() == 0)
                _exit(close(gate[1]) || read(gate[0], &status, 1) ||
                      add_warning(round * RIVALS + rival));
        close(gate[0]);
        close(gate[1]);
        while (wait(&status) > 0)
            ck_assert_int_eq(status, 0);
    }
    report = ft_report_load(disk_work, &error);
    ck_assert_int_eq(json_array_size(json_object_get(report, "warnings")), ROUNDS * RIVALS);
    json_decref(report);
}

START_TEST(a_holder_whose_lock_was_broken_can_neither_commit_nor_release_another)
{
    struct ft_lock slow;
    struct ft_lock next;
    char text[8];

    ck_assert_int_eq(ft_lock_take(&slow, disk_work, "report", FT_SECOND, &error), 0);
    ck_assert(unlink(slow.file) == 0); /* as another host does that finds it too old */
    ck_assert_int_eq(ft_lock_take(&next, disk_work, "report", FT_SECOND, &error), 0);
    ck_assert_int_eq(ft_lock_commit(&slow, disk_path(disk_work, "file"), "slow", false, &error),
                     -1);
    ck_assert_int_eq(error.code, ESTALE);
    ck_assert_int_eq(ft_lock_commit(&next, disk_path(disk_work, "file"), "next", false, &error), 0);
    ft_io_read_text(disk_path(disk_work, "file"), text, sizeof text);
    ck_assert_str_eq(text, "next");
}

void add_lock_tests(TCase *tests)
{
    tcase_add_test(tests, rivals_for_a_stale_lock_lose_no_update);
    tcase_add_test(tests, a_holder_whose_lock_was_broken_can_neither_commit_nor_release_another);
}
