/* Each file adds its tests to the one suite. */
#pragma once

#include <check.h>
#include <string.h>

#include "common/sys.h"
#include "test/unit/disk.h"

#define ck_assert_has(text, part)                                                                  \
    do {                                                                                           \
        const char *whole_text = (text);                                                           \
        ck_assert_msg(strstr(whole_text, part), "\"%s\" lacks \"%s\"", whole_text, part);          \
    } while (0)

void add_journal_tests(TCase *tests);
void add_sweep_tests(TCase *tests);
void add_shard_tests(TCase *tests);
void add_publish_tests(TCase *tests);
void add_input_tests(TCase *tests);
void add_lock_tests(TCase *tests);
void add_backlog_tests(TCase *tests);
void add_rescue_tests(TCase *tests);
void add_report_tests(TCase *tests);
void add_hang_tests(TCase *tests);
void add_agent_tests(TCase *tests);
void add_shared_tests(TCase *tests);
void add_handshake_tests(TCase *tests);
void add_judge_tests(TCase *tests);
