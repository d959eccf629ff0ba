/* The shim's side of a parallel file, with one member and plain system calls in MPI's place. */
#include <check.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/io.h"
#include "shim/core/rank.h"
#include "shim/files/states.h"
#include "shim/mpi/abi.h"
#include "shim/parallel/commits.h"
#include "shim/parallel/halt.h"
#include "shim/parallel/opening.h"
#include "shim/parallel/parallel.h"
#include "shim/parallel/writing.h"
#include "store/merge.h"
#include "store/view.h"

enum { HANDLE = 7, LARGEST = 300000, MPI_FAILURE = 32 };

static char folder[] = "/dev/shm/ftshim-unit-XXXXXX";
static struct ft_library library = {.usable = true, .version = 1010};
static char now[LARGEST], committed[LARGEST];
static size_t length, committed_length;
static int fd, calls, refusals;

static int answer_0(ft_word comm, int *number)
{
    (void)comm;
    return *number = 0;
}

static int answer_1(ft_word comm, int *number)
{
    (void)comm;
    *number = 1;
    return 0;
}

static int size_of_byte(ft_word type, int64_t *size)
{
    (void)type;
    *size = 1;
    return 0;
}

static int succeed(ft_word argument)
{
    (void)argument;
    return 0;
}

static int write_at(ft_word file, ft_word offset, ft_word bytes, ft_word count, ft_word type,
                    ft_word status)
{
    (void)file, (void)type, (void)status;
    calls++;
    return refusals-- > 0 ? MPI_FAILURE : ft_io_write(fd, (const void *)bytes, count, offset);
}

static int set_size(ft_word file, ft_word size)
{
    (void)file;
    return ftruncate(fd, (off_t)size);
}

static void open_file(void)
{
    ck_assert(mkdtemp(folder) && chdir(folder) == 0 && setenv("TMPDIR", folder, true) == 0);
    ft_abi = (struct ft_abi){.handle_size = sizeof(ft_word)};
    ft_mpi = (struct ft_mpi){.Comm_rank = answer_0,
                             .Comm_size = answer_1,
                             .Type_size_x = size_of_byte,
                             .Query_thread = succeed};
    *ft_rank.job = (struct ft_job){
        .ranks = 1,
        .run = "run",
        .settings = {.work_dir = "/work", .journal_limit = UINT64_MAX, .timeout = FT_SECOND}};
    ft_rank.slot = calloc(1, ft_slot_size(1));
    ft_rank.disks = calloc(1, sizeof *ft_rank.disks);
    ft_states_start();
    ft_rank_activate(true);
    fd = open("case.h5", O_RDWR | O_CREAT, 0600);
    ft_opening_begin(1, "case.h5", HANDLE, &library, 0);
    ck_assert_ptr_nonnull(ft_parallel_find(HANDLE));
}

static void remove_folder(void)
{
    char command[64];

    snprintf(command, sizeof command, "rm -r %s", folder);
    ck_assert_int_eq(system(command), 0);
}

static int write_bytes(size_t offset, size_t count, char value)
{
    char *bytes = memset(now + offset, value, count);

    length = ft_max(length, offset + count);
    return ft_writing_write(write_at, &(struct ft_write){HANDLE, offset, (ft_word)bytes,
                                                         (int64_t)count, .collective = true});
}

static void commit(void)
{
    ck_assert(ft_commits_begin());
    ck_assert_int_eq(ft_commits_sync(succeed, HANDLE), 0);
    ft_commits_end(FT_AUTHOR_PROGRAM, false);
    memcpy(committed, now, committed_length = length);
}

static void open_view(struct ft_view *view)
{
    struct ft_error error;

    ck_assert_int_eq(
        ft_view_open(view, ft_parallel_find(HANDLE)->open.file->stem, fd, FT_VIEW_LATEST, &error),
        0);
}

static void expect_commit(void)
{
    static char seen[LARGEST];
    struct ft_error error;
    struct ft_view view;

    open_view(&view);
    ck_assert_int_eq(view.header.fault, FT_FAULT_NONE);
    ck_assert_int_eq(view.length, committed_length);
    ck_assert_int_ge(ft_view_read(&view, seen, (struct ft_range){0, view.length}, &error), 0);
    ck_assert_mem_eq(seen, committed, committed_length);
    ft_view_close(&view);
}

static enum ft_fault fault(void)
{
    struct ft_view view;

    open_view(&view);
    ft_view_close(&view);
    return view.header.fault;
}

START_TEST(any_writes_and_cuts_leave_the_last_commit)
{
    unsigned seed = _i;

    write_bytes(0, LARGEST / 2, 1);
    ck_assert_int_eq(fault(), FT_FAULT_UNCOMMITTED);
    commit();
    for (int step = 0; step < 60; step++) {
        size_t offset = rand_r(&seed) % (length + 1) % (LARGEST - 1);
        int choice = rand_r(&seed) % 8;

        if (choice == 0) {
            commit();
        } else if (choice == 1) {
            length = offset + 1;
            memset(now + length, 0, LARGEST - length);
            ck_assert_int_eq(ft_writing_resize(set_size, HANDLE, length), 0);
        } else {
            ck_assert_int_eq(
                write_bytes(offset, 1 + rand_r(&seed) % (LARGEST - offset), (char)step), 0);
        }
        expect_commit();
    }
}

START_TEST(no_commit_makes_up_for_a_failed_write)
{
    write_bytes(0, 100, 1);
    commit();
    refusals = 1;
    ck_assert_int_eq(write_bytes(0, 100, 2), MPI_FAILURE);
    commit();
    ck_assert_int_eq(fault(), FT_FAULT_WRITE_FAILED);
}

START_TEST(a_flush_of_ftshims_repeats_the_very_call_that_failed)
{
    ft_thread_duty.is_flushing = true;
    refusals = 2;
    ck_assert_int_eq(write_bytes(0, 100, 1), 0);
    ck_assert_int_eq(calls, 3);
    commit();
    expect_commit();
}

/* The second time, a rescue has begun to roll the file back meanwhile. */
START_TEST(a_stopped_member_writes_again_only_if_its_file_was_left_alone)
{
    struct ft_error error;
    struct ft_view view;

    write_bytes(0, 100, 1);
    commit();
    ft_halt_stop(true, false);
    open_view(&view);
    if (_i)
        ck_assert_int_eq(ft_merge_fence(view.merge, &error), 0);
    ft_view_close(&view);
    ft_halt_resume();
    ck_assert_int_eq(write_bytes(0, 100, 2) != 0, _i);
    ck_assert_int_eq(calls, 2 - _i);
}

int main(void)
{
    Suite *suite = suite_create("parallel");
    TCase *tests = tcase_create("members");
    SRunner *runner = srunner_create(suite);
    int failed;

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, open_file, remove_folder);
    tcase_add_loop_test(tests, any_writes_and_cuts_leave_the_last_commit, 0, 5);
    tcase_add_test(tests, no_commit_makes_up_for_a_failed_write);
    tcase_add_test(tests, a_flush_of_ftshims_repeats_the_very_call_that_failed);
    tcase_add_loop_test(tests, a_stopped_member_writes_again_only_if_its_file_was_left_alone, 0, 2);
    suite_add_tcase(suite, tests);
    srunner_set_tap(runner, "-");
    srunner_run_all(runner, CK_SILENT);
    failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
