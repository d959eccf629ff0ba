#include <string.h>
#include <unistd.h>

#include "store/log.h"
#include "store/path.h"
#include "tools/command/command.h"
#include "tools/command/symbols.h"
#include "tools/command/terminal.h"
#include "tools/run/hosts.h"
#include "tools/run/words.h"

static int64_t built_before; /* a module that is newer is not the one that ran */

static struct ft_symbol resolve(const json_t *frame)
{
    return ft_symbols_resolve(json_is_string(frame) ? json_string_value(frame) : "?", built_before);
}

static void print_frames(const json_t *frames)
{
    FT_EACH_JSON (frame, (json_t *)frames) {
        struct ft_symbol symbol = resolve(frame);

        if (symbol.line[0] && symbol.function[0])
            ft_say("  #%-2zu %s at %s", frame_at, symbol.function, symbol.line);
        else if (symbol.function[0])
            ft_say("  #%-2zu %s in %s", frame_at, symbol.function, symbol.module);
        else
            ft_say("  #%-2zu %s", frame_at, symbol.module);
    }
}

/* The call, and the innermost frame of the user's own code. */
static json_t *describe_place(const json_t *stack)
{
    const char *call = ft_json_get(stack, "call");
    bool inside = ft_json_flag(stack, "inside");

    FT_EACH_JSON (frame, json_object_get(stack, "frames")) {
        struct ft_symbol symbol = resolve(frame);
        const char *place = symbol.line[0] ? symbol.line : symbol.module;
        const char *name = symbol.function;

        if (symbol.is_runtime)
            continue;
        if (inside)
            return ft_json_format("in %s from %s%s%s%s", call, place, *name ? " (" : "", name,
                                  *name ? ")" : "");
        return ft_json_format("in %s%s%s, after %s", name, *name ? " at " : "", place, call);
    }
    return ft_json_format(inside ? "in %s" : "outside MPI, after %s", call);
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const long *)left > *(const long *)right) -
           (*(const long *)left < *(const long *)right);
}

static void print_group(const char *place, const json_t *ranks)
{
    size_t count = json_array_size(ranks);
    long *numbers = calloc(count + 1, sizeof *numbers);
    char list[2000] = "";

    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = json_integer_value(json_array_get(ranks, i));
    if (numbers)
        qsort(numbers, count, sizeof *numbers, compare_numbers);
    for (size_t first = 0, last = 0; numbers && first < count; first = ++last) {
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
    free(numbers);
}

static void print_stacks(const json_t *report)
{
    const json_t *cause = json_object_get(report, "cause");
    const json_t *culprit = json_object_get(cause, "rank");
    bool shown = json_array_size(json_object_get(cause, "backtrace"));
    json_t *groups = json_object();
    const char *key;
    json_t *ranks;

    if (shown) {
        printf("\nThe stack of rank %ld:\n", ft_json_number(cause, "rank"));
        print_frames(json_object_get(cause, "backtrace"));
    }
    FT_EACH_JSON (stack, json_object_get(report, "stacks")) {
        json_t *place = describe_place(stack);

        FT_EACH_JSON (rank, json_object_get(stack, "ranks"))
            if (!shown || !json_equal(rank, culprit))
                json_array_append(ft_json_list(groups, json_string_value(place)), rank);
        json_decref(place);
    }
    if (json_object_size(groups))
        puts(shown ? "\nThe other ranks:" : "\nThe ranks:");
    json_object_foreach (groups, key, ranks)
        print_group(key, ranks);
    json_decref(groups);
}

static void print_files(const json_t *report)
{
    int64_t ended = ft_json_get_time(report, "ended");
    struct ft_words words;

    if (json_array_size(json_object_get(report, "files")))
        puts("\nFiles:");
    else if (ft_json_is(report, "outcome", "failed"))
        puts("\nNo file needed saving.");
    FT_EACH_JSON (entry, json_object_get(report, "files")) {
        int64_t as_of = ft_json_get_time(entry, "as_of");

        ft_say("  %s", ft_words_file(&words, entry));
        if (as_of)
            ft_say("    last committed by %s, %s before %s",
                   ft_json_is(entry, "commit", "ftshim") ? "ftshim" : "the program",
                   ft_words_duration(&words, (ended ? ended : ft_wall_time()) - as_of),
                   ended ? "the end" : "now");
        if (ft_json_flag(entry, "verified"))
            puts("    verified: HDF5 has walked through it");
        FT_EACH_JSON (note, json_object_get(entry, "notes"))
            ft_say("    note: %s", json_is_string(note) ? json_string_value(note) : "");
    }
}

static void print_remarks(const json_t *report)
{
    static const char *const lists[] = {"warnings", "problems"};
    const char *failure = ft_json_get(json_object_get(report, "exec"), "error");

    for (size_t i = 0; i < FT_COUNT(lists); i++)
        FT_EACH_JSON (remark, json_object_get(report, lists[i]))
            ft_say("Warning: %s", json_is_string(remark) ? json_string_value(remark) : "");
    if (*failure)
        ft_say("Warning: the FTSHIM_EXEC command %s", failure);
    if (*ft_json_get(report, "previous_report"))
        ft_say("This was attempt %ld; the one before is in %s", ft_json_number(report, "attempt"),
               ft_json_get(report, "previous_report"));
}

static bool any_file(const json_t *report, const char *key, const char *value)
{
    FT_EACH_JSON (entry, json_object_get(report, "files"))
        if (ft_json_is(entry, key, value) && !ft_json_flag(entry, "included"))
            return true;
    return false;
}

static const char *advice_for(const json_t *cause)
{
    static const char *const advice[][2] = {
        {"abort", "Read what the rank printed before it aborted."},
        {"signal", "Look at the top of the failing stack for the fault."},
        {"exit", "Read what the rank printed before it exited."},
        {"mpi-error", "Check the arguments of the MPI call in the failing stack."},
        {"terminated", "If the time limit ended the job, resume it from the files above."},
        {"killed", "Look in the scheduler's and the kernel's logs for who sent the kill."},
        {"deadlock",
         "Read what the rank printed before it left; an uncaught exception is the usual cause."},
        {"hang", "Look above for the rank that is not where the others are."},
        {"finalize-hang", "The job had done its work, so its results are probably whole."},
    };

    if (ft_json_flag(cause, "out_of_memory"))
        return "Ask for more memory. Files on a tmpfs fast path count against it.";
    for (size_t i = 0; i < FT_COUNT(advice); i++)
        if (ft_json_is(cause, "kind", advice[i][0]))
            return advice[i][1];
    return NULL;
}

static void print_advice(const json_t *report, const json_t *hosts)
{
    const char *advice = advice_for(json_object_get(report, "cause"));

    puts("\nWhat to do next:");
    if (advice)
        printf("  %s\n", advice);
    if (ft_hosts_any(hosts, "alive"))
        puts("  Some of the job's processes are still alive, so this report may yet change.");
    else if (json_array_size(hosts) || ft_json_is(report, "outcome", "running"))
        puts("  Run `ftshim recover` in the work directory, on a host of the job if you can.");
    if (any_file(report, "state", "unverified") || any_file(report, "state", "damaged"))
        puts("  Run `ftshim check` on the files that are not sound, and do not trust their last "
             "values.");
    FT_EACH_JSON (entry, json_object_get(report, "files"))
        if (ft_report_file_is_unchecked(entry)) {
            puts("  Run `ftshim check` on the files that are not verified.");
            break;
        }
    if (any_file(report, "commit", "ftshim"))
        puts("  Check the last step in files that ftshim committed: it may be partly written.");
}

static int print_report(const char *folder)
{
    struct ft_error error;
    json_t *hosts = ft_hosts_load(folder);
    json_t *report = ft_report_load(folder, &error);
    const char *verdict = ft_hosts_verdict(report, hosts);
    bool well = strcmp(verdict, "running") == 0 || strcmp(verdict, "completed") == 0;
    const char *program = json_string_value(json_array_get(json_object_get(report, "command"), 0));
    struct ft_words words;

    if (!report) {
        ft_log_always("%s", error.text);
        json_decref(hosts);
        return FT_EXIT_TROUBLE;
    }
    built_before = ft_json_get_time(report, "started") + 2 * FT_SECOND;
    if (strcmp(verdict, "failed") == 0)
        ft_say("Run %s failed: %s.", ft_json_get(report, "run"),
               ft_words_cause(&words, json_object_get(report, "cause")));
    else
        ft_say("Run %s %s.", ft_json_get(report, "run"),
               !well ? "is lost: its processes are gone, and none recorded why"
               : strcmp(verdict, "running") == 0 ? "is running"
                                                 : "completed");
    ft_say("%s on %ld ranks, started %s%s%s", program ? program : "?",
           ft_json_number(report, "ranks"), ft_json_get(report, "started"),
           *ft_json_get(report, "ended") ? ", ended " : "", ft_json_get(report, "ended"));
    print_remarks(report);
    print_stacks(report);
    print_files(report);
    if (!well)
        print_advice(report, hosts);
    json_decref(report);
    json_decref(hosts);
    return well ? FT_EXIT_WELL : FT_EXIT_TROUBLE;
}

/* NAME is a work directory, a run's folder or report, or the name of a run here. */
static int run(int argc, char **argv)
{
    static const struct option options[] = {FT_HELP_OPTION, {0}};
    struct ft_error error;
    char path[PATH_MAX];
    const char *name;
    json_t *folders;
    int status;

    ft_command_option(argc, argv, options, false);
    if (argc - optind > 1)
        ft_command_misuse("name one directory or run");
    name = optind < argc ? argv[optind] : ".";
    if (strcmp(ft_path_base(name), FT_REPORT) == 0) {
        ft_path_parent(path, name);
        return print_report(path);
    }
    if (ft_path_format(path, &error, "%s/" FT_REPORT, name) == 0 && access(path, F_OK) == 0 &&
        ft_path_format(path, &error, "%s/" FT_RUNS, name) == 0 && access(path, F_OK) < 0)
        return print_report(name);
    if (access(name, F_OK) < 0 && ft_path_format(path, &error, FT_RUNS "/%s", name) == 0 &&
        access(path, F_OK) == 0)
        return print_report(path);
    folders = ft_report_folders(name, &error);
    if (!folders)
        ft_command_misuse("%s; nor is it a run in this directory", error.text);
    if (json_array_size(folders)) {
        status =
            print_report(json_string_value(json_array_get(folders, json_array_size(folders) - 1)));
    } else {
        ft_log_always("%s has no runs", name);
        status = FT_EXIT_TROUBLE;
    }
    json_decref(folders);
    return status;
}

const struct ft_command ft_command_report = {
    "report", "[DIR or RUN]", "explains how the newest run, or the one named, ended", run, NULL};
