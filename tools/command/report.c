#include <string.h>

#include "common/log.h"
#include "common/path.h"
#include "tools/command/advice.h"
#include "tools/command/command.h"
#include "tools/command/runs.h"
#include "tools/command/symbols.h"
#include "tools/command/terminal.h"
#include "tools/report/describe.h"
#include "tools/report/manifest.h"
#include "tools/report/report.h"

static int64_t built_before; /* a module that is newer is not the one that ran */

static void print_frames(struct ft_texts frames)
{
    for (size_t i = 0; i < frames.count; i++) {
        struct ft_symbol symbol = ft_symbols_resolve(frames.items[i], built_before);

        if (symbol.line[0] && symbol.function[0])
            ft_say("  #%-2zu %s at %s", i, symbol.function, symbol.line);
        else if (symbol.function[0])
            ft_say("  #%-2zu %s in %s", i, symbol.function, symbol.module);
        else
            ft_say("  #%-2zu %s", i, symbol.module);
    }
}

/* The call, and the innermost frame of the user's own code. */
static const char *describe_place(const struct ft_stack *stack)
{
    FT_EACH (frame, stack->frames) {
        struct ft_symbol symbol = ft_symbols_resolve(*frame, built_before);
        const char *place = symbol.line[0] ? symbol.line : symbol.module;
        const char *name = symbol.function;

        if (symbol.is_runtime)
            continue;
        if (stack->inside)
            return ft_format("in %s from %s%s", stack->call, place,
                             *name ? ft_format(" (%s)", name) : "");
        return ft_format("in %s%s%s, after %s", name, *name ? " at " : "", place, stack->call);
    }
    return ft_format(stack->inside ? "in %s" : "outside MPI, after %s", stack->call);
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const long *)left > *(const long *)right) -
           (*(const long *)left < *(const long *)right);
}

static void print_group(const char *place, struct ft_numbers ranks)
{
    const int64_t *numbers = ranks.items;
    size_t count = ranks.count;
    char list[2000] = "";

    qsort(ranks.items, count, sizeof *numbers, compare_numbers);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        size_t used = strlen(list);

        while (last + 1 < count && numbers[last + 1] == numbers[last] + 1)
            last++;
        if (used > sizeof list - 64) {
            snprintf(list + used, sizeof list - used, ",...");
            break;
        }
        snprintf(list + used, sizeof list - used, last > first ? "%s%ld-%ld" : "%s%ld",
                 first ? "," : "", numbers[first], numbers[last]);
    }
    ft_say("  rank%s %s %s", count == 1 ? "" : "s", list, place);
}

static void print_stacks(const struct ft_run *run)
{
    bool shown = run->cause && run->cause->backtrace.count;
    struct ft_stacks groups = {0}; /* each with its place as its call */
    struct ft_map places = {0};

    if (shown) {
        printf("\nThe stack of rank %ld:\n", run->cause->rank);
        print_frames(run->cause->backtrace);
    }
    FT_EACH (stack, run->stacks) {
        const char *place = describe_place(stack);

        FT_EACH (rank, stack->ranks) {
            size_t at = ft_map_get(&places, (uintptr_t)place);

            if (shown && *rank == run->cause->rank)
                continue;
            if (!at || at > groups.count) {
                FT_APPEND(groups, (struct ft_stack){.call = place});
                ft_map_set(&places, (uintptr_t)place, at = groups.count);
            }
            FT_APPEND(groups.items[at - 1].ranks, *rank);
        }
    }
    if (groups.count)
        puts(shown ? "\nThe other ranks:" : "\nThe ranks:");
    FT_EACH (group, groups) {
        print_group(group->call, group->ranks);
        FT_CLEAR(group->ranks);
    }
    FT_CLEAR(groups);
    ft_map_clear(&places);
}

static void print_files(const struct ft_run *run)
{
    if (run->files.count)
        puts("\nFiles:");
    else if (run->outcome == FT_RUN_FAILED)
        puts("\nNo file needed saving.");
    FT_EACH (entry, run->files) {
        ft_say("  %s", ft_describe_file(entry));
        if (entry->as_of)
            ft_say("    last committed by %s, %s before %s",
                   entry->commit == FT_BY_FTSHIM ? "ftshim" : "the program",
                   ft_describe_duration((run->ended ? run->ended : ft_wall_time()) - entry->as_of),
                   run->ended ? "the end" : "now");
        if (entry->verified == true)
            puts("    verified: its structure has been walked through");
        FT_EACH (note, entry->notes)
            ft_say("    note: %s", *note);
    }
}

static void print_others(const struct ft_run *run)
{
    if (run->companions.count)
        puts("\nCompanions, copied as they were:");
    FT_EACH (entry, run->companions)
        ft_say("  %s as %s (%s)", entry->source, entry->destination,
               ft_describe_size(entry->bytes));
    if (run->left_behind.count)
        puts("\nLeft behind on the fast path:");
    FT_EACH (file, run->left_behind)
        ft_say("  %s on %s (%s): %s", file->path, file->host, ft_describe_size(file->bytes),
               file->reason);
}

static void print_remarks(const struct ft_run *run)
{
    FT_EACH (warning, run->warnings)
        ft_say("Warning: %s", *warning);
    FT_EACH (problem, run->problems)
        ft_say("Warning: %s", *problem);
    if (run->exec && *run->exec->error)
        ft_say("Warning: the FTSHIM_EXEC command %s", run->exec->error);
    if (*run->previous_report)
        ft_say("This was attempt %ld; the one before is in %s", run->attempt, run->previous_report);
}

static int print_run(const struct ft_run *run, const char *folder, struct ft_manifests hosts)
{
    enum ft_outcome outcome = ft_manifests_outcome(hosts, run);
    bool well = outcome == FT_RUN_RUNNING || outcome == FT_RUN_COMPLETED;

    built_before = run->started + 2 * FT_SECOND;
    if (outcome == FT_RUN_FAILED)
        ft_say("Run %s failed: %s.", run->run,
               ft_describe_cause(run->cause ? run->cause : ft_cause_presumed()));
    else
        ft_say("Run %s %s.", run->run,
               !well ? "is lost: its processes are gone, and none recorded why"
               : outcome == FT_RUN_RUNNING ? "is running"
                                           : "completed");
    ft_say("%s on %ld ranks, started %s%s%s", run->command.count ? run->command.items[0] : "?",
           run->ranks, ft_json_time(run->started), run->ended ? ", ended " : "",
           ft_json_time(run->ended));
    print_remarks(run);
    print_stacks(run);
    print_files(run);
    print_others(run);
    if (!well)
        ft_advice_print(run, folder, hosts);
    return well ? FT_EXIT_WELL : FT_EXIT_TROUBLE;
}

static int print_report(const char *folder)
{
    struct ft_manifests hosts = ft_manifests_load(folder);
    int status = FT_EXIT_TROUBLE;
    struct ft_error error;
    struct ft_run run;

    if (ft_report_load(&run, folder, &error) < 0)
        ft_log_always("%s", error.text);
    else
        status = print_run(&run, folder, hosts);
    ft_run_free(&run);
    ft_manifests_free(&hosts);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {FT_HELP_OPTION, {0}};
    const char *folder;

    ft_command_option(argc, argv, options, false);
    if (argc - optind > 1)
        ft_command_misuse("name one directory or run");
    folder = ft_runs_find(optind < argc ? argv[optind] : ".");
    return folder ? print_report(folder) : FT_EXIT_TROUBLE;
}

const struct ft_command ft_command_report = {
    "report", "[DIR or RUN]", "explains how the newest run, or the one named, ended", run, NULL};
