/* The report's lock. */
#include "tools/support/lock.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/io.h"
#include "test/unit/units.h"
#include "tools/report/report.h"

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
    const char *warning = ft_format("%d", number);
    struct ft_run base = {.format = 1, .run = "run", .outcome = FT_RUN_RUNNING};
    struct ft_run result;

    return ft_report_merge(&result, disk_work, &base, &(struct ft_run){.warnings = {&warning, 1}},
                           &error) < 0;
}

/* All of them find the same dead holder at once. */
START_TEST(rivals_for_a_stale_lock_lose_no_update)
{
    enum { ROUNDS = 40, RIVALS = 6 };
    struct ft_run report;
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
    ck_assert_int_eq(ft_report_load(&report, disk_work, &error), 0);
    ck_assert_int_eq(report.warnings.count, ROUNDS * RIVALS);
    ft_run_free(&report);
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
