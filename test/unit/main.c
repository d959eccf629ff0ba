/* Runs the units, and prints the results as TAP. */
#include <stdio.h>

#include "test/unit/units.h"

int main(void)
{
    Suite *suite = suite_create("ftshim");
    TCase *tests = tcase_create("units");
    SRunner *runner = srunner_create(suite);
    int failed;

    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, disk_reset, disk_remove);
    add_journal_tests(tests);
    add_sweep_tests(tests);
    add_publish_tests(tests);
    add_input_tests(tests);
    add_lock_tests(tests);
    add_backlog_tests(tests);
    add_rescue_tests(tests);
    add_report_tests(tests);
    add_ledger_tests(tests);
    add_hang_tests(tests);
    add_agent_tests(tests);
    suite_add_tcase(suite, tests);
    srunner_set_tap(runner, "-");
    srunner_run_all(runner, CK_SILENT);
    failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
