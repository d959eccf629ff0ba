/* What users type: settings, paths and host files. */
#include <stdio.h>
#include <stdlib.h>

#include "common/log.h"
#include "common/place.h"
#include "test/unit/units.h"
#include "tools/launcher/hostfile.h"

static struct ft_settings settings;
static struct ft_error error;

static int read_with(const char *variable, const char *value)
{
    setenv(variable, value, true);
    return ft_settings_read(&settings, NULL, "/home/u/run", &error);
}

START_TEST(settings_are_read_as_people_type_them)
{
    static const struct {
        const char *text;
        int64_t milliseconds;
    } times[] = {{"", 30000}, {" 2 ", 2000},  {"1.5s", 1500},
                 {".5", 500}, {"2M", 120000}, {"1 h\r", 3600000}};

    for (size_t i = 0; i < FT_COUNT(times); i++) {
        ck_assert_int_eq(read_with("FTSHIM_TIMEOUT", times[i].text), 0);
        ck_assert_int_eq(settings.timeout, times[i].milliseconds * FT_MILLISECOND);
    }
    ck_assert(read_with("FTSHIM_CHANNEL", " MailBox\r") == 0 &&
              settings.channel == FT_CHANNEL_MAILBOX);
    ck_assert(read_with("FTSHIM_JOURNAL_LIMIT", "1.5 GB") == 0 &&
              settings.journal_limit == 3UL << 29);
    ck_assert(read_with("FTSHIM_POLICY", "Stage-Out, rescue,") == 0 &&
              settings.policies.count == 2);
    ck_assert_int_eq(read_with("FTSHIM_FAST_PATH", " /no/such/ :scratch//x/.:"), 0);
    ck_assert_str_eq(settings.fast_path, "/no/such:/home/u/run/scratch/x");
}

START_TEST(a_bad_setting_is_named_with_its_value)
{
    static const char *const cases[][2] = {
        {"FTSHIM_TIMEOUT", "soon"},       {"FTSHIM_TIMEOUT", "-1"},
        {"FTSHIM_TIMEOUT", "0"},          {"FTSHIM_TIMEOUT", "1,5"},
        {"FTSHIM_HANG_TIMEOUT", "nan"},   {"FTSHIM_SYNC_INTERVAL", "99999999999h"},
        {"FTSHIM_LOG", "loud"},           {"FTSHIM_POLICY", "abort,exec"},
        {"FTSHIM_POLICY", "exec"},        {"FTSHIM_WORK_DIR", "/dev/null"},
        {"FTSHIM_INCLUDE", "../secrets"}, {"FTSHIM_JOURNAL_LIMIT", "big"}};

    ck_assert_int_eq(read_with(cases[_i][0], cases[_i][1]), -1);
    ck_assert_has(error.text, cases[_i][0]);
    ck_assert_has(error.text, cases[_i][1]);
}

START_TEST(the_longest_directory_decides_a_files_place)
{
    static const struct {
        const char *fast_path, *path, *name;
        bool fast;
    } cases[] = {{"", "/tmp/a/case.h5", "case.h5", true},
                 {"/scratch", "/scratch/a/case.h5", "a/case.h5", true},
                 {"/scratch", "/scratch2/case.h5", "case.h5", false},
                 {"/scratch", "/tmp/case.h5", "case.h5", false},
                 {"/home", "/home/u/run/a/case.h5", "a/case.h5", false},
                 {"/home/u/run/fast", "/home/u/run/fast/case.h5", "case.h5", true}};
    struct ft_places places;
    struct ft_place place;

    ck_assert_int_eq(read_with("FTSHIM_FAST_PATH", cases[_i].fast_path), 0);
    ft_places_init(&places, &settings);
    place = ft_place_of(&places, cases[_i].path);
    ck_assert_int_eq(place.fast >= 0, cases[_i].fast);
    ck_assert_str_eq(cases[_i].path + place.name_offset, cases[_i].name);
    ft_places_free(&places);
}

START_TEST(control_characters_are_escaped)
{
    char out[64];

    ck_assert_str_eq(ft_text_escape(out, sizeof out, "é\033[2J\n\xff\xc2\x9b"),
                     "é\\x1b[2J\\x0a\\xff\\xc2\\x9b");
}

static struct ft_hostfile hosts;

static int read_hosts(const char *text)
{
    FILE *stream = fopen(disk_path(disk_work, "hosts"), "w");

    fputs(text, stream);
    fclose(stream);
    return ft_hostfile_read(&hosts, disk_path(disk_work, "hosts"), &error);
}

START_TEST(both_forms_of_host_file_are_read)
{
    char summary[200] = "";

    ck_assert_int_eq(read_hosts("\xef\xbb\xbf# nodes\r\nn1:4\r\n\r\n  u@n2.x slots = 2 max_slots=8 "
                                "# big\rn3\tifhn=ib3\nn4"),
                     0);
    FT_EACH (host, hosts)
        snprintf(summary + strlen(summary), 50, "%s/%ld/%s|", host->name, host->slots, host->text);
    ck_assert_str_eq(summary,
                     "n1/4/n1:4|n2.x/2/u@n2.x slots = 2 max_slots=8|n3/0/n3\tifhn=ib3|n4/0/n4|");
    ck_assert(ft_hostfile_same_host("N2.x", "n2") && !ft_hostfile_same_host("n2", "n21") &&
              !ft_hostfile_same_host("n2.x", "n2.y"));
}

START_TEST(a_bad_host_file_is_refused_by_line)
{
    static const char *const cases[][2] = {
        {"n1\nn2:x\n", "line 2"},    {"n1 slots=0", "line 1"},     {"n1 n2\n", "line 1"},
        {"\r\n\r\nn1;rm", "line 3"}, {"-oProxyCommand", "line 1"}, {"# none\n", "names no host"}};

    ck_assert_int_eq(read_hosts(cases[_i][0]), -1);
    ck_assert_has(error.text, "/hosts");
    ck_assert_has(error.text, cases[_i][1]);
}

static const char *read_file(const char *text, size_t length)
{
    static struct ft_config config;
    FILE *stream = fopen(disk_path(disk_work, "site.conf"), "w");

    ck_assert(fwrite(text, 1, length, stream) == length && fclose(stream) == 0);
    ft_config_load(&config, disk_path(disk_work, "site.conf"));
    ck_assert_int_eq(ft_settings_read(&settings, &config, "/home/u/run", &error), 0);
    return config.faults;
}

START_TEST(a_configuration_file_is_read_as_people_type_it)
{
    static const char *const texts[] = {
        "FTSHIM_TIMEOUT=5\nFTSHIM_EXCLUDE=a#b me\n",
        "\xef\xbb\xbf"
        "FTSHIM_TIMEOUT = 5\r\n\r\nFTSHIM_EXCLUDE = a#b me",
        "# old Mac\rexport\tFTSHIM_TIMEOUT='5'\rexport FTSHIM_EXCLUDE=\"a#b ${WHO}\" # quoted\r",
        "FTSHIM_TIMEOUT=9\n  ftshim_timeout\t=\t5 s\t# the last holds\nFTSHIM_EXCLUDE=a#b $WHO  "
        "\n"};

    setenv("WHO", "me", true);
    ck_assert_str_eq(read_file(texts[_i], strlen(texts[_i])), "");
    ck_assert(settings.timeout == 5 * FT_SECOND);
    ck_assert_str_eq(settings.exclude, "a#b me");
}

START_TEST(a_fault_in_it_costs_only_its_line)
{
    static const char *const faults[][2] = {{"FTSHIM_TIMEOUT: 7", "not of the form"},
                                            {"FTSHIM_TIMEOUT=\"7", "not closed"},
                                            {"FTSHIM_TIMEOUT=\"7\" s", "follows its closing quote"},
                                            {"FTSHIM_TIMEOUT=\xe2\x80\x9c"
                                             "7\xe2\x80\x9d",
                                             "typographic"},
                                            {"FTSHIM_TIMEOUT=soon", "not a time"},
                                            {"FTSHIM_FAST_PATH=$UNSET/x", "UNSET is not set"},
                                            {"FTSHIM_FAST_PATH=${A:-/tmp}", "only $NAME"},
                                            {"FTSHIM_SKIP=a,\\", "next line"},
                                            {"FTSHIM_PORTS=90-80", "not a range"},
                                            {"TIMEOUT=7", "did you mean FTSHIM_TIMEOUT"}};
    static char large[FT_CONFIG_SIZE + 1];

    for (size_t i = 0; i < FT_COUNT(faults); i++) {
        const char *text =
            ft_format("FTSHIM_TIMEOUT=5\r\n%s\r\nFTSHIM_LOG=quiet\r\n", faults[i][0]);
        const char *said = read_file(text, strlen(text));

        ck_assert_has(said, "site.conf, line 2 is ignored");
        ck_assert_has(said, faults[i][1]);
        ck_assert(settings.timeout == 5 * FT_SECOND && settings.log == FT_LOG_QUIET &&
                  !settings.fast_path[0]);
    }
    ck_assert_has(read_file("\xff\xfe"
                            "F\0T\0",
                            6),
                  "save it as UTF-8");
    ck_assert_has(read_file(memset(large, '#', sizeof large), sizeof large), "larger than 64 KiB");
}

void add_input_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_configuration_file_is_read_as_people_type_it, 0, 4);
    tcase_add_test(tests, a_fault_in_it_costs_only_its_line);
    tcase_add_test(tests, settings_are_read_as_people_type_them);
    tcase_add_loop_test(tests, a_bad_setting_is_named_with_its_value, 0, 12);
    tcase_add_loop_test(tests, the_longest_directory_decides_a_files_place, 0, 6);
    tcase_add_test(tests, control_characters_are_escaped);
    tcase_add_test(tests, both_forms_of_host_file_are_read);
    tcase_add_loop_test(tests, a_bad_host_file_is_refused_by_line, 0, 6);
}
