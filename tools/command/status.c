/* `ftshim status`: lists the runs of some work directories. */
#include <string.h>
#include <wchar.h>

#include "common/log.h"
#include "common/path.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"
#include "tools/report/describe.h"
#include "tools/report/folders.h"
#include "tools/report/manifest.h"
#include "tools/report/report.h"
#include "tools/runs/summary.h"

enum { RUN, OUTCOME, STARTED, TOOK, RANKS, FILES, PROGRAM, CAUSE, COLUMNS };

FT_LIST(runs, struct ft_run);

struct row {
    const char *cells[COLUMNS];
    enum ft_outcome outcome;
};

static struct ft_run load(const char *folder)
{
    /* A guardian writes the report before it removes its manifest, so they are read the other way.
     */
    struct ft_manifests hosts = ft_manifests_load(folder);
    struct ft_error error;
    struct ft_run run;

    if (ft_report_load(&run, folder, &error) == 0) {
        run.outcome = ft_manifests_outcome(hosts, &run);
    } else {
        ft_log_always("%s", error.text);
        run.run = ft_path_base(folder);
        run.outcome = FT_RUN_UNREADABLE;
        run.error = ft_text(error.text);
    }
    FT_EACH (host, hosts)
        if (run.outcome == FT_RUN_LOST)
            run.last_seen = (int64_t)ft_max(run.last_seen, host->seen);
    run.folder = folder;
    ft_manifests_free(&hosts);
    return run;
}

static const char *count_files(struct ft_entries files)
{
    size_t unchecked = 0;
    size_t sound = 0;

    FT_EACH (entry, files) {
        sound += ft_entry_is_sound(entry);
        unchecked += ft_entry_is_unchecked(entry);
    }
    return ft_format(unchecked ? "%zu/%zu (%zu not verified)" : "%zu/%zu", sound, files.count,
                     unchecked);
}

static int64_t end_so_far(const struct ft_run *run)
{
    if (run->outcome == FT_RUN_RUNNING)
        return ft_wall_time();
    return run->outcome == FT_RUN_LOST ? run->last_seen : run->ended;
}

static struct row row_of(const struct ft_run *run, bool with_directory)
{
    bool lost = run->outcome == FT_RUN_LOST;
    int64_t ended = end_so_far(run);
    struct row row = {
        {
            [RUN] = with_directory ? run->folder : run->run,
            [OUTCOME] = ft_outcome_words[run->outcome],
            [STARTED] = ft_json_time(run->started),
            [TOOK] = run->started && ended ? ft_describe_duration(ended - run->started) : "",
            [RANKS] = ft_format("%.0ld", run->ranks),
            [FILES] = run->files.count ? count_files(run->files) : "",
            [PROGRAM] = run->command.count ? ft_path_base(run->command.items[0]) : "",
            [CAUSE] = run->cause ? ft_describe_cause(run->cause)
                      : lost     ? "its processes are gone; run `ftshim recover`"
                                 : "",
        },
        run->outcome};
    char escaped[400];

    for (int column = 0; column < COLUMNS; column++)
        row.cells[column] =
            *row.cells[column] ? ft_text(ft_text_escape(escaped, sizeof escaped, row.cells[column]))
                               : "-";
    return row;
}

static int width_of(const char *text)
{
    wchar_t wide[400];
    size_t count = mbstowcs(wide, text, FT_COUNT(wide));
    int width = count < FT_COUNT(wide) ? wcswidth(wide, count) : -1;

    return width < 0 ? (int)strlen(text) : width;
}

static void print_row(const struct row *row, const int *widths, bool colour)
{
    static const int colours[FT_RUN_OUTCOMES] = {[FT_RUN_RUNNING] = 36,
                                                 [FT_RUN_COMPLETED] = 32,
                                                 [FT_RUN_FAILED] = 31,
                                                 [FT_RUN_LOST] = 33,
                                                 [FT_RUN_UNREADABLE] = 35};

    for (int column = 0; column < COLUMNS; column++) {
        if (colour && column == OUTCOME && colours[row->outcome])
            printf("\033[%dm%s\033[0m", colours[row->outcome], row->cells[column]);
        else
            fputs(row->cells[column], stdout);
        if (column + 1 < COLUMNS)
            printf("%*s", widths[column] - width_of(row->cells[column]) + 2, "");
    }
    putchar('\n');
}

static void print_table(struct runs runs, bool with_directory)
{
    static const enum ft_outcome counted[] = {FT_RUN_RUNNING, FT_RUN_COMPLETED, FT_RUN_FAILED,
                                              FT_RUN_LOST, FT_RUN_UNREADABLE};
    FT_LIST(, struct row) rows = {0};
    size_t counts[FT_RUN_OUTCOMES] = {0};
    bool colour = ft_terminal_has_colour();
    const char *separator = ":";
    int widths[COLUMNS] = {0};

    if (runs.count)
        FT_APPEND(rows, (struct row){.cells = {"RUN", "OUTCOME", "STARTED", "TOOK", "RANKS",
                                               "SOUND", "PROGRAM", "CAUSE"}});
    FT_EACH (run, runs) {
        FT_APPEND(rows, row_of(run, with_directory));
        counts[run->outcome]++;
    }
    FT_EACH (row, rows)
        for (int column = 0; column < COLUMNS; column++)
            widths[column] = (int)ft_max(widths[column], width_of(row->cells[column]));
    FT_EACH (row, rows)
        print_row(row, widths, colour);
    printf("%zu run%s", runs.count, runs.count == 1 ? "" : "s");
    for (size_t i = 0; i < FT_COUNT(counted); i++)
        if (counts[counted[i]]) {
            printf("%s %zu %s", separator, counts[counted[i]], ft_outcome_words[counted[i]]);
            separator = ",";
        }
    putchar('\n');
    FT_CLEAR(rows);
}

/* Without RUNS, it adds them to the summary. */
static int gather(const char *directory, struct runs *runs)
{
    struct ft_texts folders = {0};
    int status = FT_EXIT_WELL;
    struct ft_error error;

    if (ft_folders_of_all(&folders, directory, &error) < 0) {
        ft_log_always("%s", error.text);
        return FT_EXIT_USAGE;
    }
    FT_EACH (folder, folders) {
        struct ft_run run = load(*folder);

        if (run.outcome != FT_RUN_COMPLETED && run.outcome != FT_RUN_RUNNING)
            status = FT_EXIT_TROUBLE;
        if (runs) {
            FT_APPEND(*runs, run);
        } else {
            ft_summary_add(&run);
            ft_run_free(&run);
        }
    }
    FT_CLEAR(folders);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"summary", no_argument, NULL, 's'}, FT_HELP_OPTION, {0}};
    static struct runs runs;
    int status = FT_EXIT_WELL;
    bool as_json = false;

    bool in_sum = false;

    for (int option; (option = ft_command_option(argc, argv, options, false)) >= 0;)
        *(option == 'j' ? &as_json : &in_sum) = true;
    if (optind == argc)
        status = gather(".", in_sum ? NULL : &runs);
    for (int i = optind; i < argc; i++)
        status = ft_command_worse(status, gather(argv[i], in_sum ? NULL : &runs));
    if (in_sum)
        ft_summary_print(as_json);
    else if (as_json)
        ft_say_list(&ft_run_schema, runs.items, runs.count);
    else
        print_table(runs, argc - optind > 1);
    return status;
}

static void describe_options(void)
{
    puts("  --json     print an array of reports, or of the summary's rows\n"
         "  --summary  instead, count the runs by cause, and the files by what became of them");
}

const struct ft_command ft_command_status = {"status", "[--json] [--summary] [DIR...]",
                                             "prints a line for each run", run, describe_options};
