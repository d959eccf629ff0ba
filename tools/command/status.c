#include <string.h>
#include <wchar.h>

#include "store/log.h"
#include "store/path.h"
#include "tools/command/command.h"
#include "tools/command/terminal.h"
#include "tools/run/hosts.h"
#include "tools/run/words.h"

enum { RUN, OUTCOME, STARTED, TOOK, RANKS, FILES, PROGRAM, CAUSE, COLUMNS };

static const struct {
    const char *name;
    int colour;
} outcomes[] = {
    {"running", 36}, {"completed", 32}, {"failed", 31}, {"lost", 33}, {"unreadable", 35}};

static json_t *load(const char *folder)
{
    struct ft_error error;
    /* A guardian writes the report before it removes its host file, so they are read the other way.
     */
    json_t *hosts = ft_hosts_load(folder);
    json_t *report = ft_report_load(folder, &error);

    if (report) {
        json_object_set_new(report, "outcome", json_string(ft_hosts_verdict(report, hosts)));
        if (ft_json_is(report, "outcome", "lost"))
            json_object_set_new(
                report, "last_seen",
                ft_json_time(json_array_size(hosts) ? ft_hosts_last_seen(hosts) : 0));
    } else {
        ft_log_always("%s", error.text);
        report = json_pack("{so ss so}", "run", ft_json_text(ft_path_base(folder)), "outcome",
                           "unreadable", "error", ft_json_text(error.text));
    }
    json_object_set_new(report, "folder", ft_json_text(folder));
    json_decref(hosts);
    return report;
}

static void add_cell(json_t *row, const char *text)
{
    char escaped[400];

    json_array_append_new(
        row, ft_json_text(*text ? ft_text_escape(escaped, sizeof escaped, text) : "-"));
}

static json_t *row_of(const json_t *report, bool with_directory)
{
    const json_t *files = json_object_get(report, "files");
    const char *program = json_string_value(json_array_get(json_object_get(report, "command"), 0));
    int64_t started = ft_json_get_time(report, "started");
    int64_t ended = ft_json_is(report, "outcome", "running") ? ft_wall_time()
                    : ft_json_is(report, "outcome", "lost")  ? ft_json_get_time(report, "last_seen")
                                                             : ft_json_get_time(report, "ended");
    json_t *row = json_array();
    struct ft_words words;
    size_t unchecked = 0;
    size_t sound = 0;

    add_cell(row, ft_json_get(report, with_directory ? "folder" : "run"));
    add_cell(row, ft_json_get(report, "outcome"));
    add_cell(row, ft_json_get(report, "started"));
    add_cell(row, started && ended ? ft_words_duration(&words, ended - started) : "");
    snprintf(words.text, sizeof words.text, "%.0ld", ft_json_number(report, "ranks"));
    add_cell(row, words.text);
    FT_EACH_JSON (entry, (json_t *)files) {
        sound += ft_report_file_is_sound(entry);
        unchecked += ft_report_file_is_unchecked(entry);
    }
    snprintf(words.text, sizeof words.text, unchecked ? "%zu/%zu (%zu not verified)" : "%zu/%zu",
             sound, json_array_size(files), unchecked);
    add_cell(row, json_array_size(files) ? words.text : "");
    add_cell(row, program ? ft_path_base(program) : "");
    add_cell(row, json_is_object(json_object_get(report, "cause"))
                      ? ft_words_cause(&words, json_object_get(report, "cause"))
                  : ft_json_is(report, "outcome", "lost")
                      ? "its processes are gone; run `ftshim recover`"
                      : "");
    return row;
}

static int width_of(const char *text)
{
    wchar_t wide[400];
    size_t count = mbstowcs(wide, text, FT_COUNT(wide));
    int width = count < FT_COUNT(wide) ? wcswidth(wide, count) : -1;

    return width < 0 ? (int)strlen(text) : width;
}

static void print_row(const json_t *row, const int *widths, bool colour)
{
    for (int column = 0; column < COLUMNS; column++) {
        const char *text = json_string_value(json_array_get(row, column));
        int code = 0;

        for (size_t i = 0; colour && column == OUTCOME && i < FT_COUNT(outcomes); i++)
            if (strcmp(text, outcomes[i].name) == 0)
                code = outcomes[i].colour;
        if (code)
            printf("\033[%dm%s\033[0m", code, text);
        else
            fputs(text, stdout);
        if (column + 1 < COLUMNS)
            printf("%*s", widths[column] - width_of(text) + 2, "");
    }
    putchar('\n');
}

static void print_table(json_t *reports, bool with_directory)
{
    json_t *rows = json_pack("[[ssssssss]]", "RUN", "OUTCOME", "STARTED", "TOOK", "RANKS", "SOUND",
                             "PROGRAM", "CAUSE");
    size_t total = json_array_size(reports);
    bool colour = ft_terminal_has_colour();
    const char *separator = ":";
    int widths[COLUMNS] = {0};

    FT_EACH_JSON (report, reports)
        json_array_append_new(rows, row_of(report, with_directory));
    FT_EACH_JSON (row, rows)
        FT_EACH_JSON (cell, row)
            widths[cell_at] = (int)ft_max(widths[cell_at], width_of(json_string_value(cell)));
    FT_EACH_JSON (row, total ? rows : NULL)
        print_row(row, widths, colour);
    printf("%zu run%s", total, total == 1 ? "" : "s");
    for (size_t i = 0; i < FT_COUNT(outcomes); i++) {
        size_t count = 0;

        FT_EACH_JSON (report, reports)
            count += ft_json_is(report, "outcome", outcomes[i].name);
        if (count)
            printf("%s %zu %s", separator, count, outcomes[i].name);
        separator = count ? "," : separator;
    }
    putchar('\n');
    json_decref(rows);
}

static int gather(const char *directory, json_t *reports)
{
    struct ft_error error;
    json_t *folders = ft_report_folders(directory, &error);
    int status = folders ? FT_EXIT_WELL : FT_EXIT_USAGE;

    if (!folders)
        ft_log_always("%s", error.text);
    FT_EACH_JSON (folder, folders) {
        json_t *report = load(json_string_value(folder));

        if (!ft_json_is(report, "outcome", "completed") &&
            !ft_json_is(report, "outcome", "running"))
            status = FT_EXIT_TROUBLE;
        json_array_append_new(reports, report);
    }
    json_decref(folders);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, FT_HELP_OPTION, {0}};
    json_t *reports = json_array();
    int status = FT_EXIT_WELL;
    bool as_json = false;

    while (ft_command_option(argc, argv, options, false) >= 0)
        as_json = true;
    if (optind == argc)
        status = gather(".", reports);
    for (int i = optind; i < argc; i++)
        status = (int)ft_max(status, gather(argv[i], reports));
    if (as_json)
        ft_say_json(json_incref(reports));
    else
        print_table(reports, argc - optind > 1);
    json_decref(reports);
    return status;
}

static void describe_options(void)
{
    puts("  --json  print an array of reports");
}

const struct ft_command ft_command_status = {"status", "[--json] [DIR...]",
                                             "prints a line for each run", run, describe_options};
