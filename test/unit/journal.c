#include <stdlib.h>
#include <unistd.h>

#include "common/io.h"
#include "store/formats/superblock.h"
#include "store/mirror.h"
#include "store/publish.h"
#include "store/record.h"
#include "test/unit/model.h"
#include "test/unit/units.h"
#include "tools/support/whole.h"

static struct content seen;
static struct ft_error error;

static void expect_commit(struct ft_view *view)
{
    ck_assert_int_eq(view->header.fault, FT_FAULT_NONE);
    ck_assert(content_of_view(&seen, view));
    ck_assert(content_equals(&seen, model_committed(view->header.commit.number)));
}

START_TEST(a_view_is_the_last_commit_and_stays_so_while_pinned)
{
    struct ft_view pinned[2] = {{.segment_fd = -1}, {.segment_fd = -1}};

    model_start(_i, _i % 2 ? disk_fast : disk_work, UINT64_MAX);
    for (int i = 0; i < 400; i++) {
        struct ft_view *view = &pinned[i / 20 % 2];

        if (rand_r(&model.seed) % 5)
            model_change();
        else
            model_commit(0);
        if (i % 20 == 0) {
            ft_view_close(view);
            ck_assert_int_eq(ft_view_open(view, model.stem, model.fd, FT_VIEW_LATEST, &error), 0);
            ck_assert_uint_eq(view->header.commit.number, model.acknowledged);
        }
        expect_commit(&pinned[i < 20 ? 0 : i % 2]);
    }
    ft_view_close(&pinned[0]);
    ft_view_close(&pinned[1]);
    model_stop();
}

START_TEST(a_mirror_of_any_age_catches_up)
{
    const char *stem = strdupa(disk_path(disk_work, "mirror"));
    struct ft_mirror mirror;
    struct ft_view view;

    model_start(_i, disk_fast, _i % 2 ? UINT64_MAX : 30000);
    for (int round = 0; round < 20; round++) {
        for (int steps = rand_r(&model.seed) % 4; steps >= 0; steps--)
            model_step();
        model_commit(0);
        ck_assert_int_eq(ft_view_open(&view, model.stem, model.fd, FT_VIEW_LATEST, &error), 0);
        ck_assert_int_eq(ft_mirror_open(&mirror, stem, &model.record, &error), 0);
        ck_assert_int_eq(ft_mirror_stage(&mirror, &view, model.stem, &error), 0);
        ck_assert_int_eq(ft_mirror_commit(&mirror, &error), 0);
        ck_assert(content_of_file(&seen, mirror.data_path) && content_equals(&seen, &model.now));
        ft_mirror_close(&mirror);
        ft_view_close(&view);
    }
    model_stop();
}

START_TEST(a_final_commit_keeps_the_one_before)
{
    struct ft_view view;

    model_start(1, disk_fast, UINT64_MAX);
    model_step();
    model_commit(FT_COMMIT_FINAL);
    ck_assert_int_eq(ft_view_open(&view, model.stem, model.fd, model.acknowledged, &error), 0);
    ck_assert_uint_eq(view.header.commit.number, model.acknowledged - 1);
    expect_commit(&view);
    ft_view_close(&view);
    model_stop();
}

START_TEST(the_limit_faults_the_journal_until_the_next_commit)
{
    struct ft_view view;

    model_start(1, disk_fast, 5000);
    ck_assert_int_eq(ft_journal_save(&model.journal, (struct ft_range){0, 10000}, &error), -1);
    ck_assert_has(error.text, "FTSHIM_JOURNAL_LIMIT");
    ck_assert_int_eq(ft_view_open(&view, model.stem, model.fd, FT_VIEW_LATEST, &error), 0);
    ck_assert_int_eq(view.header.fault, FT_FAULT_LIMIT);
    model_commit(0);
    ck_assert_int_eq(ft_view_open(&view, model.stem, model.fd, FT_VIEW_LATEST, &error), 0);
    expect_commit(&view);
    ft_view_close(&view);
    model_stop();
}

START_TEST(nothing_cures_a_failed_write)
{
    struct ft_view view;

    model_start(1, disk_fast, UINT64_MAX);
    ft_journal_drop(&model.journal, FT_FAULT_WRITE_FAILED);
    model_commit(FT_COMMIT_CLOSED);
    ck_assert_int_eq(ft_view_open(&view, model.stem, model.fd, FT_VIEW_LATEST, &error), 0);
    ck_assert_int_eq(view.header.fault, FT_FAULT_WRITE_FAILED);
    model_stop();
}

START_TEST(a_spoiled_journal_is_refused_by_name_but_a_torn_tail_is_ignored)
{
    static const struct {
        off_t length, flipped;
        const char *complaint;
    } cases[] = {{0, -1, "is empty"},     {10, -1, "is truncated"}, {500, -1, "is truncated"},
                 {-1, 0, "is corrupt"},   {-1, 9, "newer format"},  {-1, 40, "is corrupt"},
                 {-1, 500, "is corrupt"}, {1000000, -1, NULL}};
    struct ft_journal_segment *segment;
    struct ft_view view;
    char byte;

    model_start(1, disk_fast, UINT64_MAX);
    ft_journal_save(&model.journal, (struct ft_range){0, 10000}, &error);
    segment = model.journal.current;
    if (cases[_i].length >= 0)
        ck_assert(ftruncate(segment->fd, cases[_i].length) == 0);
    if (cases[_i].flipped >= 0 && pread(segment->fd, &byte, 1, cases[_i].flipped) == 1)
        ck_assert(pwrite(segment->fd, &(char){(char)(byte ^ 1)}, 1, cases[_i].flipped) == 1);
    ck_assert_int_eq(ft_view_open(&view, model.stem, model.fd, FT_VIEW_LATEST, &error),
                     cases[_i].complaint ? -1 : 0);
    if (cases[_i].complaint) {
        ck_assert_has(error.text, cases[_i].complaint);
        ck_assert_has(error.text, model.stem);
    } else {
        expect_commit(&view);
    }
    ft_view_close(&view);
    model_stop();
}

static long calls_for_a_commit(off_t size)
{
    struct ft_journal_options options = {.limit = UINT64_MAX, .mapped = true};
    int fd = open(disk_path(disk_fast, "sparse"), O_RDWR | O_CREAT | O_TRUNC, 0600);
    struct ft_journal journal;
    long calls;

    ck_assert(ftruncate(fd, size) == 0);
    ck_assert(ft_journal_begin(&journal, disk_path(disk_fast, "stem"), fd, options, 1,
                               FT_FAULT_NONE, &error) == 0);
    disk_plan(MISHAP_NONE, 0);
    for (off_t at = 0; at < size; at += size / 4)
        ck_assert(ft_journal_save(&journal, (struct ft_range){at, at + 100}, &error) == 0);
    ck_assert(ft_journal_commit(&journal, (struct ft_commit){0}, &error) == 0);
    calls = disk_calls() + (long)disk_bytes_written();
    ft_journal_close(&journal);
    close(fd);
    return calls;
}

START_TEST(a_commit_costs_the_same_in_a_file_of_any_size)
{
    ck_assert_int_eq(calls_for_a_commit(100L << 30), calls_for_a_commit(1 << 20));
}

START_TEST(a_copy_keeps_holes)
{
    int from = open(disk_path(disk_fast, "sparse"), O_RDWR | O_CREAT, 0600);
    int to = open(disk_path(disk_work, "copy"), O_RDWR | O_CREAT, 0600);
    char digest[FT_DIGEST_SIZE];
    struct ft_view view;
    struct stat status;
    char byte = 0;

    ck_assert(pwrite(from, "x", 1, 30 << 20) == 1 && ftruncate(from, 64 << 20) == 0);
    ck_assert(ft_view_open_as_found(&view, from, &error) == 0 &&
              ft_copy_whole(&view, to, "copy", digest, &error) == 0);
    ck_assert(fstat(to, &status) == 0 && pread(to, &byte, 1, 30 << 20) == 1 && byte == 'x');
    ck_assert_int_eq(status.st_size, 64 << 20);
    ck_assert_int_le(status.st_blocks * 512, 2 << 20);
}

START_TEST(several_streams_give_one_copy_and_one_digest)
{
    enum { LENGTH = (20 << 20) + 1234 };
    int from = open(disk_path(disk_fast, "large"), O_RDWR | O_CREAT, 0600);
    int to = open(disk_path(disk_work, "copy"), O_RDWR | O_CREAT, 0600);
    unsigned *numbers = malloc(LENGTH);
    char digests[2][FT_DIGEST_SIZE];
    struct ft_view view;

    for (unsigned i = 0; i < LENGTH / sizeof i; i++)
        numbers[i] = i;
    ck_assert_int_eq(write(from, numbers, LENGTH), LENGTH);
    free(numbers);
    ck_assert_int_eq(ft_view_open_as_found(&view, from, &error), 0);
    ck_assert_int_eq(ft_copy_whole(&view, to, "copy", digests[0], &error), 0);
    ck_assert_int_eq(ft_copy_whole(&view, -1, "", digests[1], &error), 0);
    ck_assert_str_eq(digests[0], digests[1]);
    ck_assert(ft_publish_same_content(from, to, LENGTH));
}

static void overwrite_all(void)
{
    ck_assert_int_eq(
        ft_journal_save(&model.journal, (struct ft_range){0, model.now.length}, &error), 0);
}

START_TEST(kept_pages_are_filled_with_no_write_but_never_past_a_cut)
{
    struct ft_view view;
    uint64_t before;

    model_start(_i, disk_fast, UINT64_MAX);
    overwrite_all();
    model_commit(0);
    if (_i % 2)
        ft_journal_trim(&model.journal);
    before = disk_bytes_written();
    overwrite_all();
    ck_assert_int_eq(disk_bytes_written() - before > model.now.length, _i % 2);
    model_change();
    ck_assert_int_eq(ft_view_open(&view, model.stem, model.fd, FT_VIEW_LATEST, &error), 0);
    expect_commit(&view);
    ft_view_close(&view);
    model_stop();
}

START_TEST(the_superblock_checksum_is_lookup3)
{
    ck_assert_uint_eq(ft_superblock_checksum((const uint8_t *)"Four score and seven years ago", 30),
                      0x17770551);
}

START_TEST(the_flags_of_an_older_record_become_its_kind)
{
    static const struct {
        uint32_t flags;
        enum ft_kind kind;
    } old[] = {{0, FT_KIND_HDF5},
               {256, FT_KIND_PARALLEL_HDF5},
               {8192, FT_KIND_NETCDF},
               {65536, FT_KIND_BYTES}};
    struct ft_record record = {
        .flags = old[_i].flags | FT_RECORD_IN_PLACE, .mode = 0640, .path = "/case"};
    const char *stem = disk_path(disk_fast, "old");

    close(ft_record_create(stem, &record, &error));
    ck_assert_int_eq(ft_record_load(stem, &record, &error), 0);
    ck_assert_int_eq(record.kind, old[_i].kind);
    ck_assert(record.flags == FT_RECORD_IN_PLACE && record.mode == 0640);
}

void add_journal_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_flags_of_an_older_record_become_its_kind, 0, 4);
    tcase_add_loop_test(tests, a_view_is_the_last_commit_and_stays_so_while_pinned, 0, 10);
    tcase_add_loop_test(tests, a_mirror_of_any_age_catches_up, 0, 10);
    tcase_add_test(tests, a_final_commit_keeps_the_one_before);
    tcase_add_test(tests, the_limit_faults_the_journal_until_the_next_commit);
    tcase_add_test(tests, nothing_cures_a_failed_write);
    tcase_add_loop_test(tests, a_spoiled_journal_is_refused_by_name_but_a_torn_tail_is_ignored, 0,
                        8);
    tcase_add_test(tests, a_commit_costs_the_same_in_a_file_of_any_size);
    tcase_add_loop_test(tests, kept_pages_are_filled_with_no_write_but_never_past_a_cut, 0, 4);
    tcase_add_test(tests, a_copy_keeps_holes);
    tcase_add_test(tests, several_streams_give_one_copy_and_one_digest);
    tcase_add_test(tests, the_superblock_checksum_is_lookup3);
}
