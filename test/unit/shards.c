/* Several ranks write one file at random, and its shards must give back the last commit. */
#include <stdio.h>
#include <stdlib.h>

#include "common/io.h"
#include "store/rollback.h"
#include "store/shard_writer.h"
#include "test/unit/model.h"
#include "test/unit/units.h"

enum { MEMBERS = 3, EPOCH = 77, LENGTH = 40000 };

static struct ft_shard_writer members[MEMBERS];
static struct content now, commits[MODEL_COMMITS], seen;
static struct ft_error error;
static char stem[PATH_MAX];
static uint64_t logical_time, marked;
static unsigned seed;
static int data_fd;

static uint64_t upto(uint64_t most)
{
    return rand_r(&seed) % (most + 1);
}

/* The file is on a server, and the shards are in the caches of hosts that may lose power. */
static void start(unsigned first_seed, bool spans)
{
    struct ft_journal journal;

    seed = first_seed;
    now.length = LENGTH;
    for (size_t i = 0; i < now.length; i++)
        now.bytes[i] = upto(255);
    commits[marked = 1] = now;
    content_to_file(&now, disk_path(disk_fast, "case.h5"));
    data_fd = ft_sys_open(disk_path(disk_fast, "case.h5"), O_RDWR, 0);
    snprintf(stem, sizeof stem, "%s", disk_path(disk_work, "stem"));
    ck_assert_int_eq(ft_journal_begin(&journal, stem, data_fd, (struct ft_journal_options){0},
                                      EPOCH, FT_FAULT_SHARDS, &error),
                     0);
    ft_journal_close(&journal);
    for (int i = 0; i < MEMBERS; i++) {
        char name[32];

        snprintf(name, sizeof name, "%d-0.strand", i);
        members[i] = (struct ft_shard_writer){
            .fd = ft_sys_open(disk_path(disk_work, name), O_RDWR | O_CREAT, 0600),
            .data_fd = data_fd,
            .limit = UINT64_MAX,
            .header = {.epoch = EPOCH,
                       .commit = {1, LENGTH},
                       .first = 1,
                       .flags = spans ? FT_SHARD_SPANS : 0,
                       .member = i,
                       .members = MEMBERS}};
        snprintf(members[i].header.host, FT_HOST_SIZE, "h%d", spans ? i : 0);
        ck_assert_int_eq(ft_shard_begin(&members[i]), 0);
    }
    disk_settle();
}

static void stop(void)
{
    for (int i = 0; i < MEMBERS; i++) {
        free(members[i].seen);
        ft_io_close(&members[i].fd);
    }
    ft_io_close(&data_fd);
}

/* BYTES is NULL for new values. A write that does not reach the file is the end of its rank. */
static void write_cells(int member, struct ft_cells cells, const unsigned char *bytes)
{
    ft_shard_save(&members[member], cells, logical_time, bytes);
    ft_shard_secure(&members[member]);
    for (uint64_t cell = 0; cell < cells.count; cell++) {
        uint64_t offset = cells.offset + cell * cells.stride;

        if (offset > now.length)
            memset(now.bytes + now.length, 0, offset - now.length);
        for (uint64_t i = 0; i < cells.length; i++)
            now.bytes[offset + i] = bytes ? bytes[i] : upto(255);
        now.length = ft_max(now.length, offset + cells.length);
        ft_io_write(data_fd, now.bytes + offset, cells.length, offset);
    }
}

/* Between two meetings, ranks write cells of their own, or all write the same bytes. */
static void write_in_one_turn(void)
{
    uint64_t length = 1 + upto(upto(1) ? 16 : 3000);
    uint64_t offset = upto(3) ? upto(now.length) % 50000 : 5000;
    uint64_t count = 1 + upto(20000 / (length * MEMBERS));
    int first = (int)upto(MEMBERS - 1);
    bool same = upto(3) == 0;
    unsigned char bytes[3001];

    for (uint64_t i = 0; i < length; i++)
        bytes[i] = upto(255);
    for (int i = 0; i < MEMBERS; i++)
        if (same)
            write_cells((first + i) % MEMBERS, (struct ft_cells){offset, length, length, 1}, bytes);
        else
            write_cells((first + i) % MEMBERS,
                        (struct ft_cells){offset + i * length, length, MEMBERS * length, count},
                        NULL);
    logical_time += members[0].header.flags & FT_SHARD_SPANS;
}

static void cut(void)
{
    uint64_t size = upto(now.length);

    ft_shard_save(&members[upto(MEMBERS - 1)], (struct ft_cells){size, INT64_MAX, INT64_MAX, 1},
                  logical_time, NULL);
    for (int i = 0; i < MEMBERS; i++) {
        ft_shard_secure(&members[i]);
        members[i].kept = ft_min(members[i].kept, size);
    }
    now.length = size;
    ft_sys_ftruncate(data_fd, (off_t)size);
    logical_time += members[0].header.flags & FT_SHARD_SPANS;
}

static void commit(bool pinned)
{
    commits[++marked % MODEL_COMMITS] = now;
    for (int i = 0; i < MEMBERS; i++)
        ft_shard_commit(&members[i], (struct ft_commit){.number = marked, .length = now.length},
                        pinned);
}

static void act(bool pinned)
{
    uint64_t choice = upto(15);

    if (choice < 3)
        commit(pinned);
    else if (choice == 3)
        cut();
    else
        write_in_one_turn();
}

static void open_view(struct ft_view *view)
{
    ck_assert_msg(ft_view_open(view, stem, data_fd, FT_VIEW_LATEST, &error) == 0, "%s", error.text);
}

static void expect_commit(struct ft_view *view)
{
    ck_assert_int_eq(view->header.fault, FT_FAULT_NONE);
    ck_assert(content_of_view(&seen, view));
    ck_assert(content_equals(&seen, &commits[view->header.commit.number % MODEL_COMMITS]));
}

START_TEST(shards_give_the_last_commit_and_keep_it_while_pinned)
{
    struct ft_view view;

    start(_i, _i % 2);
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < 8; i++)
            act(false);
        open_view(&view);
        ck_assert_uint_eq(view.header.commit.number, marked);
        for (int i = 0; i < 8; i++, act(true))
            expect_commit(&view);
        if (round < 5)
            ft_view_close(&view);
    }
    ck_assert_int_eq(
        ft_rollback(&view, disk_path(disk_fast, "undone/it"), "it", true, NULL, &error), 0);
    ck_assert(content_of_file(&seen, disk_path(disk_fast, "case.h5")));
    ck_assert(content_equals(&seen, &commits[view.header.commit.number % MODEL_COMMITS]));
    commit(false);
    ck_assert(view.length == 0 || !content_of_view(&seen, &view));
    ft_view_close(&view);
    stop();
}

/* Returns whether the view was ever wrong. */
static bool sweep(int kept)
{
    bool wrong = false;

    for (long call = 1, reached = true; reached && !wrong; call++) {
        struct ft_view view;
        uint64_t oldest = 1;

        disk_reset();
        start(5, true);
        disk_plan(MISHAP_CRASH, call);
        for (int i = 0; i < 4; i++) {
            write_cells(i % MEMBERS, (struct ft_cells){3000, 500, 9000, 2}, NULL);
            logical_time++;
            if (i == 1)
                commit(false);
            oldest = disk_calls() < call ? marked : oldest;
        }
        reached = disk_recover();
        disk_cut_power(kept, call);
        open_view(&view);
        wrong = view.header.fault || view.header.commit.number < oldest ||
                !content_of_view(&seen, &view) ||
                !content_equals(&seen, &commits[view.header.commit.number]);
        ft_view_close(&view);
        stop();
    }
    return wrong;
}

START_TEST(shards_survive_a_power_cut_at_any_call)
{
    ck_assert(!sweep(_i));
}

START_TEST(and_would_not_without_their_syncs)
{
    disk_omit_fsync(1);
    ck_assert(sweep(0));
}

START_TEST(a_shard_whose_call_fails_says_so)
{
    for (long call = 1, reached = true; reached; call++) {
        struct ft_view view;

        disk_reset();
        start(5, true);
        disk_plan(MISHAP_ERROR, call);
        for (int i = 0; i < 3; i++, logical_time++)
            write_cells(i, (struct ft_cells){3000, 500, 9000, 2}, NULL);
        reached = disk_recover();
        open_view(&view);
        if (!view.header.fault)
            expect_commit(&view);
        ft_view_close(&view);
        stop();
    }
}

START_TEST(hosts_that_disagree_in_one_turn_prove_nothing)
{
    struct ft_view view;

    start(1, _i > 0);
    write_cells(0, (struct ft_cells){100, 50, 50, 1}, NULL);
    logical_time += _i > 1;
    members[2].header.flags |= _i == 3 ? FT_SHARD_UNORDERED : 0;
    write_cells(2, (struct ft_cells){120, 50, 50, 1}, NULL);
    open_view(&view);
    if (_i % 2)
        ck_assert_int_eq(view.header.fault, FT_FAULT_RACE);
    else
        expect_commit(&view);
    ft_view_close(&view);
    stop();
}

START_TEST(a_corrupt_entry_is_refused_by_name)
{
    struct ft_view view;

    start(1, _i);
    write_cells(1, (struct ft_cells){100, 50, 50, 1}, NULL);
    ft_io_write(members[1].fd, "spoilt", 6, members[1].header.end - 6);
    ck_assert_int_eq(ft_view_open(&view, stem, data_fd, FT_VIEW_LATEST, &error), -1);
    ck_assert_has(error.text, "1-0.strand is corrupt");
    stop();
}

START_TEST(overwriting_again_takes_no_more_room)
{
    uint64_t end = 0;

    start(1, false);
    for (int i = 0; i < 3; i++, end = members[0].header.end) {
        for (int cell = 0; cell < 300; cell++)
            write_cells(0, (struct ft_cells){100 * cell, 8, 16, 3}, NULL);
        ck_assert(!end || members[0].header.end == end);
    }
    stop();
}

/* Member 0 has flushed alone after one collective write. Each case spoils that in one way. */
START_TEST(a_last_flush_counts_only_if_it_fits_every_rank)
{
    struct ft_shard_writer last;
    struct ft_view view;
    char path[PATH_MAX];

    start(1, false);
    write_cells(1, (struct ft_cells){100, 50, 50, 1}, NULL);
    last = (struct ft_shard_writer){
        .data_fd = data_fd, .limit = UINT64_MAX, .header = members[0].header};
    ft_shard_path(path, disk_work, EPOCH, FT_SHARD_LAST, &error);
    last.fd = ft_sys_open(path, O_RDWR | O_CREAT, 0600);
    last.header.commit = (struct ft_commit){2, LENGTH + 5000, 1, FT_AUTHOR_FTSHIM, FT_COMMIT_FINAL};
    last.header.size = LENGTH;
    ft_shard_begin(&last);
    ft_shard_add_new(&last, 10, "earlier", 7);
    ft_shard_add_new(&last, 10, "later", 5);
    ck_assert_int_eq(ft_shard_secure(&last), 0);
    for (int i = 0; i < MEMBERS; i++)
        members[i].header.flags |= i == 2 && _i == 1 ? 0 : FT_SHARD_STOPPED;
    members[2].header.flags |= _i == 2 ? FT_SHARD_MIDWAY : 0;
    members[2].header.counts = (struct ft_shard_counts){0, _i == 3, _i == 4, _i == 5};
    members[0].header.counts.changes = _i == 6;
    for (int i = 0; i < MEMBERS; i++)
        ft_shard_write_header(&members[i]);
    memcpy(now.bytes + 10, "laterer", 7);
    memset(now.bytes + LENGTH, 0, 5000);
    now.length += 5000;
    commits[2] = now;
    open_view(&view);
    ck_assert_uint_eq(view.header.commit.number, _i ? 1 : 2);
    expect_commit(&view);
    ft_view_close(&view);
    ft_io_close(&last.fd);
    stop();
}

/* The descriptor cannot read, so any attempt to is a fault. */
START_TEST(a_hole_is_journalled_without_reading_it)
{
    struct ft_shard_writer *shard = &members[0];
    uint64_t size = 4 * FT_MEBIBYTE;

    start(1, true);
    ck_assert_int_eq(ft_sys_ftruncate(data_fd, (off_t)(2 * size)), 0);
    ft_shard_commit(shard, (struct ft_commit){.number = 2, .length = 2 * size}, false);
    shard->data_fd = ft_sys_open(disk_path(disk_fast, "case.h5"), O_WRONLY, 0);
    ft_shard_save(shard, (struct ft_cells){size, size, size, 1}, 0, NULL);
    ck_assert_int_eq(ft_shard_secure(shard), 0);
    ck_assert_uint_eq(shard->header.end - sizeof shard->header,
                      size / FT_UNDO_LONGEST * sizeof(struct ft_shard_entry));
    ft_shard_save(shard, (struct ft_cells){0, size, size, 1}, 0, NULL);
    ck_assert_int_eq(shard->header.fault, FT_FAULT_JOURNAL_IO);
    ft_io_close(&shard->data_fd);
    stop();
}

void add_shard_tests(TCase *tests)
{
    tcase_add_test(tests, a_hole_is_journalled_without_reading_it);
    tcase_add_loop_test(tests, shards_give_the_last_commit_and_keep_it_while_pinned, 0, 12);
    tcase_add_loop_test(tests, shards_survive_a_power_cut_at_any_call, 0, POWER_CUTS);
    tcase_add_test(tests, and_would_not_without_their_syncs);
    tcase_add_test(tests, a_shard_whose_call_fails_says_so);
    tcase_add_loop_test(tests, hosts_that_disagree_in_one_turn_prove_nothing, 0, 4);
    tcase_add_loop_test(tests, a_corrupt_entry_is_refused_by_name, 0, 2);
    tcase_add_test(tests, overwriting_again_takes_no_more_room);
    tcase_add_loop_test(tests, a_last_flush_counts_only_if_it_fits_every_rank, 0, 7);
}
