/* Runs the units, and prints the results as TAP. Many wait for a retry or a deadline, so each
 * file's tests run beside the others'. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "test/unit/units.h"

static int run(void (*add_tests)(TCase *))
{
    Suite *suite = suite_create("ftshim");
    TCase *tests = tcase_create("units");
    SRunner *runner = srunner_create(suite);
    int failed;

    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, disk_reset, disk_remove);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    srunner_set_tap(runner, "-");
    srunner_run_all(runner, CK_SILENT);
    failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}

int main(void)
{
    void (*const files[])(TCase *) = {add_journal_tests,   add_sweep_tests,  add_shard_tests,
                                      add_publish_tests,   add_input_tests,  add_lock_tests,
                                      add_backlog_tests,   add_rescue_tests, add_report_tests,
                                      add_hang_tests,      add_agent_tests,  add_shared_tests,
                                      add_handshake_tests, add_judge_tests};
    int failed = 0;
    int status;

    for (size_t i = 0; i < FT_COUNT(files); i++) {
        pid_t child = fork();

        if (child == 0)
            return run(files[i]);
        failed |= child < 0;
    }
    while (wait(&status) > 0)
        failed |= status != 0;
    return failed;
}
