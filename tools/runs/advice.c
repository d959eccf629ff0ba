#include "tools/runs/advice.h"

#include <stdio.h>
#include <string.h>

#include "common/path.h"
#include "tools/cli/terminal.h"
#include "tools/report/batch.h"
#include "tools/report/folders.h"
#include "tools/report/report.h"

enum { MOST_NAMED_FILES = 10 };

static const char *advice_for(const struct ft_cause *cause)
{
    static const char *const advice[FT_CAUSE_KINDS] = {
        [FT_CAUSE_ABORT] = "Read what the rank printed before it aborted.",
        [FT_CAUSE_SIGNAL] = "Look at the top of the failing stack for the fault.",
        [FT_CAUSE_EXIT] = "Read what the rank printed before it exited.",
        [FT_CAUSE_MPI_ERROR] = "Check the arguments of the MPI call in the failing stack.",
        [FT_CAUSE_TERMINATED] =
            "Look in the scheduler's log for who asked, and resume the job from the files above.",
        [FT_CAUSE_KILLED] = "Look in the scheduler's and the kernel's logs for who sent the kill.",
        [FT_CAUSE_DEADLOCK] =
            "Find out why the rank left early, from what it printed and where it was.",
        [FT_CAUSE_HANG] = "Look above for the rank that is not where the others are.",
        [FT_CAUSE_FINALIZE_HANG] = "The job had done its work, so its results are probably whole.",
    };

    if (cause->exception)
        return "Look at the top of the exception's frames for the fault.";
    if (cause->waits.count && (cause->kind != FT_CAUSE_DEADLOCK || cause->rank == FT_NONE))
        return "Look above at who waited for whom, and at the lines of those calls.";
    if (strcmp(cause->batch, FT_BATCH_TIME_LIMIT) == 0)
        return "Ask for more time, or resume the job from the files above.";
    if (*cause->batch)
        return "Resume the job from the files above.";
    return cause->out_of_memory
               ? "Ask for more memory. Files on a tmpfs fast path count against it."
               : advice[cause->kind];
}

static void print_command(const char *command, const char *argument)
{
    ft_say("      %s %s", command, ft_text_for_shell(argument));
}

static bool is_unsound(const struct ft_entry *entry)
{
    return !entry->included &&
           (entry->state == FT_FILE_UNVERIFIED || entry->state == FT_FILE_DAMAGED);
}

static void advise_check(const struct ft_run *run, bool (*needs)(const struct ft_entry *),
                         const char *line)
{
    int named = 0;

    FT_EACH (entry, run->files)
        if (needs(entry) && named < MOST_NAMED_FILES) {
            if (!named++)
                puts(line);
            print_command("ftshim check", entry->destination);
        }
}

static void advise_restart(const struct ft_run *run, const char *folder)
{
    bool has_copies = false;
    bool mid_step = false;
    int halves = 0;

    FT_EACH (entry, run->files) {
        bool is_half = *entry->previous && ft_same(entry->restart_from, entry->previous);

        if (*entry->restart_from && halves < MOST_NAMED_FILES)
            ft_say("  Restart from %s%s.", entry->restart_from,
                   is_half ? ", since the newer one may be half written" : "");
        halves += is_half;
        has_copies |= *entry->destination && !ft_same(entry->destination, entry->source) &&
                      entry->state != FT_FILE_DAMAGED;
        mid_step |= entry->commit == FT_BY_FTSHIM && !is_half;
    }
    if (mid_step)
        puts("  Check the last step in files that ftshim committed: it may be partly written.");
    if (run->restart_point && run->restart_point->files.count)
        FT_EACH (file, run->restart_point->files)
            halves +=
                !file->follows_entry && (run->restart_point->newer.count || run->companions.count ||
                                         ft_path_below(file->copy, folder));
    if (!has_copies && !halves)
        return;
    puts("  To restart, put the files back where the program had them:");
    print_command(halves ? "ftshim restore --for-restart" : "ftshim restore", folder);
}

void ft_advice_print(const struct ft_run *run, const char *folder, struct ft_manifests hosts)
{
    const char *work_dir = ft_folders_work_dir(folder);

    puts("\nWhat to do next:");
    if (run->cause && advice_for(run->cause))
        printf("  %s\n", advice_for(run->cause));
    if (ft_manifests_any_alive(hosts)) {
        puts("  Some of the job's processes are still alive, so this report may yet change.");
    } else if (hosts.count || run->outcome == FT_RUN_RUNNING) {
        puts("  Run `ftshim recover`, on a host of the job if you can:");
        print_command("ftshim recover", work_dir);
    }
    if (run->in_scratch && run->files.count) {
        puts("  The files are still on the fast path. Before it is wiped, copy them to a folder "
             "that lasts:");
        ft_say("      cp -a %s \"$HOME/ftshim-\"%s", ft_text_for_shell(work_dir),
               ft_text_for_shell(run->run));
    }
    advise_check(run, is_unsound,
                 "  Check the files that are not sound, and do not trust their last values:");
    advise_check(run, ft_entry_is_unchecked, "  Check the files that are not verified:");
    advise_restart(run, folder);
}
