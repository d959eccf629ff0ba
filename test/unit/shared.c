/* The work directory on NFS, Lustre or BeeGFS, as their documents describe them. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "test/unit/model.h"
#include "test/unit/units.h"
#include "tools/report/report.h"
#include "tools/rescue/rescue.h"
#include "tools/support/lock.h"
#include "tools/support/process.h"

static struct content seen;
static struct ft_error error;

/* WRITER is the process that the manifest lists as the file's rank, or 0. */
static struct ft_entry rescue(pid_t writer)
{
    const char *state = ft_text(disk_path(disk_fast, "state"));
    struct ft_listed_process process = {writer, ft_process_examine(writer).birth, 0, false};
    struct ft_rescue rescue = {.occasion = FT_ON_DEATH,
                               .folder = ft_format("%s/run", disk_work),
                               .target = disk_work,
                               .host = &(struct ft_manifest){.host = "here",
                                                             .states = {&state, 1},
                                                             .processes = {&process, writer != 0}}};
    struct ft_entry entry;

    ft_rescue_states(&rescue);
    ck_assert_int_eq(rescue.files.count, 1);
    entry = rescue.files.items[0];
    ft_rescue_end(&rescue);
    content_of_file(&seen, entry.destination);
    return entry;
}

static void write_past_a_commit(const char *folder)
{
    model_start(9, folder, UINT64_MAX);
    model_step();
    model_change();
}

START_TEST(a_copy_takes_its_name_and_loses_no_other_file)
{
    static const unsigned quirks[] = {LINK_REFUSED, LINK_MADE_SYMBOLIC, LINK_ANSWERED_TWICE,
                                      NO_LOCKS, LOCKS_NEED_ACCESS};
    struct ft_entry entry;
    struct stat status;
    char text[8];

    ck_assert_int_eq(ft_io_save(disk_path(disk_work, "case.h5"), "older", &error), 0);
    disk_quirks = quirks[_i];
    write_past_a_commit(disk_fast);
    entry = rescue(0);
    ck_assert(entry.state == FT_FILE_ROLLED_BACK &&
              content_equals(&seen, model_committed(model.acknowledged)));
    ck_assert(lstat(disk_path(disk_work, "case.h5"), &status) == 0 && S_ISREG(status.st_mode) &&
              status.st_nlink == 1);
    ft_io_read_text(entry.displaced, text, sizeof text);
    ck_assert_str_eq(text, "older");
    model_stop();
}

START_TEST(without_locks_a_live_writer_is_not_rolled_back)
{
    disk_quirks = NO_LOCKS;
    write_past_a_commit(disk_work);
    ck_assert_has(rescue(getpid()).reason, "its writer is still alive");
    ck_assert(content_equals(&seen, &model.now));
    ck_assert(rescue(0).state == FT_FILE_ROLLED_BACK &&
              content_equals(&seen, model_committed(model.acknowledged)));
    model_stop();
}

START_TEST(past_a_quota_nothing_is_called_saved_and_nothing_is_replaced)
{
    struct ft_run base = {.format = 1, .run = "run", .outcome = FT_RUN_RUNNING};
    const char *path = ft_text(disk_path(disk_work, FT_REPORT));
    struct ft_entry entry;
    struct ft_run run;

    write_past_a_commit(disk_fast);
    ck_assert_int_eq(ft_json_save(&ft_run_schema, &base, path, &error), 0);
    disk_quirks = _i ? QUOTA_AT_CLOSE : QUOTA_AT_ONCE;
    entry = rescue(0);
    ck_assert(entry.state == FT_FILE_LOST && entry.recoverable &&
              access(disk_path(disk_work, "case.h5"), F_OK) < 0);
    ck_assert_has(entry.reason, "quota");
    ck_assert(ft_json_save(&ft_run_schema, &base, path, &error) < 0 && error.code == EDQUOT);
    ck_assert(ft_report_merge(&run, disk_work, NULL, &base, &error) < 0 && error.code == EDQUOT);
    ck_assert_int_eq(ft_report_load(&run, disk_work, &error), 0);
    disk_quirks = 0;
    ck_assert(rescue(0).state == FT_FILE_ROLLED_BACK);
    model_stop();
}

static void stamp(const char *path, int64_t skew)
{
    struct timespec time = ft_timespec(ft_wall_time() + skew);

    utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0);
}

static bool is_alive(const char *name)
{
    struct ft_manifests hosts = ft_manifests_load(disk_work);
    bool alive = false;

    ft_manifests_confirm(&hosts, disk_work);
    FT_EACH (host, hosts)
        alive |= host->alive && host->host == ft_text(name);
    ft_manifests_free(&hosts);
    return alive;
}

/* A time that is behind is also what a client's cache of attributes shows. */
START_TEST(a_heartbeat_counts_by_its_change_where_clocks_differ)
{
    static const struct {
        const char *host;
        int seconds;
        bool beats;
    } hosts[] = {{"behind", -90, true},
                 {"ahead", 90, true},
                 {"dead-behind", -90, false},
                 {"dead-ahead", 90, false}};

    for (size_t i = 0; i < FT_COUNT(hosts); i++) {
        ck_assert_int_eq(
            ft_manifest_save(&(struct ft_manifest){.host = hosts[i].host}, disk_work, &error), 0);
        stamp(ft_manifest_path(disk_work, hosts[i].host), hosts[i].seconds * FT_SECOND);
    }
    if (fork() == 0) {
        ft_sleep(FT_SECOND);
        for (size_t i = 0; hosts[i].beats; i++)
            stamp(ft_manifest_path(disk_work, hosts[i].host), hosts[i].seconds * FT_SECOND);
        _exit(0);
    }
    for (size_t i = 0; i < FT_COUNT(hosts); i++)
        ck_assert_msg(is_alive(hosts[i].host) == hosts[i].beats, "%s", hosts[i].host);
}

START_TEST(the_hubs_heartbeat_stands_for_the_hosts_that_it_hears)
{
    struct ft_unheard lost = {"lost", ft_wall_time() - 2 * FT_CLOCK_SKEW};
    struct ft_manifest hub = {.host = "hub", .beats_for_others = true, .unheard = {&lost, 1}};

    ck_assert_int_eq(ft_manifest_save(&hub, disk_work, &error), 0);
    for (int i = 0; i < 2; i++) {
        ck_assert_int_eq(ft_manifest_save(&(struct ft_manifest){.host = i ? "heard" : "lost",
                                                                .heartbeat_host = "hub"},
                                          disk_work, &error),
                         0);
        stamp(ft_manifest_path(disk_work, i ? "heard" : "lost"), -3 * FT_CLOCK_SKEW);
    }
    ck_assert(is_alive("heard") && !is_alive("lost"));
    ck_assert(!ft_manifest_remove(disk_work, &hub));
    ck_assert(is_alive("heard") && !is_alive("lost"));
}

START_TEST(a_lock_whose_time_is_behind_is_not_broken_at_once)
{
    const char *held = ft_format("%s/report.lock/1-1-1@elsewhere", disk_work);
    int64_t start = ft_now();
    struct ft_lock lock;

    ck_assert(ft_io_make_parents(held, false, &error) == 0 && ft_io_save(held, "", &error) == 0);
    stamp(held, -90 * FT_SECOND);
    ck_assert_int_eq(ft_lock_take(&lock, disk_work, "report", FT_SECOND, &error), 0);
    ck_assert_int_ge(ft_now() - start, FT_SECOND);
}

void add_shared_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_copy_takes_its_name_and_loses_no_other_file, 0, 5);
    tcase_add_test(tests, without_locks_a_live_writer_is_not_rolled_back);
    tcase_add_loop_test(tests, past_a_quota_nothing_is_called_saved_and_nothing_is_replaced, 0, 2);
    tcase_add_test(tests, a_heartbeat_counts_by_its_change_where_clocks_differ);
    tcase_add_test(tests, the_hubs_heartbeat_stands_for_the_hosts_that_it_hears);
    tcase_add_test(tests, a_lock_whose_time_is_behind_is_not_broken_at_once);
}
