#include "tools/report/describe.h"

#include <string.h>

#include "common/log.h"

#include "tools/report/batch.h"

enum { MOST_LOGGED_FILES = 10, LONGEST_HEADLINE = 300 };

static const char *deed_of(const struct ft_cause *cause)
{
    switch (cause->kind) {
    case FT_CAUSE_ABORT:
        return ft_format("called MPI_Abort with code %ld", cause->code);
    case FT_CAUSE_SIGNAL:
        return ft_format("died of %s", cause->signal);
    case FT_CAUSE_EXIT:
        return cause->code == FT_NONE ? "started another program"
                                      : ft_format("exited with status %ld", cause->code);
    case FT_CAUSE_MPI_ERROR:
        return "had a fatal MPI error";
    case FT_CAUSE_TERMINATED:
        return ft_format("was asked to stop by %s", cause->signal);
    case FT_CAUSE_DEADLOCK:
        if (cause->rank == FT_NONE)
            return "was in a deadlock: its ranks waited for one another";
        return ft_format("went to MPI_Finalize while rank %ld waited for it in %s (deadlock)",
                         cause->waiting_rank, cause->waiting_call);
    case FT_CAUSE_HANG:
        return "hung: no rank made an MPI call or wrote within FTSHIM_HANG_TIMEOUT";
    case FT_CAUSE_FINALIZE_HANG:
        return "hung in MPI_Finalize for longer than FTSHIM_FINALIZE_TIMEOUT";
    default:
        if (cause->out_of_memory)
            return "was killed: the kernel found the job out of memory";
        return cause->presumed ? "was killed together with its guardian, or its host was lost"
                               : "was killed without warning, as by SIGKILL";
    }
}

static const char *batch_deed_of(const struct ft_cause *cause)
{
    if (strcmp(cause->batch, FT_BATCH_TIME_LIMIT) == 0)
        return "; Slurm says that the job reached its time limit";
    return *cause->batch ? ft_format("; Slurm says that the job was %s", cause->batch) : "";
}

static const char *describe_end(const struct ft_cause *cause)
{
    const char *who =
        cause->rank == FT_NONE ? "the job" : ft_format("rank %ld on %s", cause->rank, cause->host);
    const char *when = "";

    if (cause->finalized)
        when = " after MPI_Finalize";
    else if (cause->in_finalize)
        when = " in MPI_Finalize";
    else if (cause->kind == FT_CAUSE_EXIT)
        when = " without calling MPI_Finalize";

    if (cause->kind == FT_CAUSE_HANG)
        who = "the job";
    return ft_format("%s %s%s%s%.*s%s", who, deed_of(cause), when, *cause->message ? ": " : "",
                     (int)strcspn(cause->message, ",\n"), cause->message, batch_deed_of(cause));
}

const char *ft_describe_cause(const struct ft_cause *cause)
{
    const struct ft_exception *exception = cause->exception;
    size_t length = exception ? ft_min(strcspn(exception->message, "\n"), LONGEST_HEADLINE) : 0;

    if (!exception)
        return describe_end(cause);
    while (length && (exception->message[length] & 0xc0) == 0x80)
        length--; /* within a character */
    return ft_format("rank %ld on %s raised %s%s%.*s%s", exception->rank, exception->host,
                     exception->type, *exception->message ? ": " : "", (int)length,
                     exception->message, exception->message[length] ? " ..." : "");
}

const char *ft_describe_sequel(const struct ft_cause *cause)
{
    return cause->exception ? describe_end(cause) : "";
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const long *)left > *(const long *)right) -
           (*(const long *)left < *(const long *)right);
}

const char *ft_describe_ranks(struct ft_numbers ranks)
{
    const int64_t *numbers = ranks.items;
    char list[2000] = "";

    if (ranks.count)
        qsort(ranks.items, ranks.count, sizeof *numbers, compare_numbers);
    for (size_t first = 0, last = 0; first < ranks.count; first = ++last) {
        size_t used = strlen(list);

        while (last + 1 < ranks.count && numbers[last + 1] <= numbers[last] + 1)
            last++;
        if (used > sizeof list - 64) {
            snprintf(list + used, sizeof list - used, ",...");
            break;
        }
        snprintf(list + used, sizeof list - used,
                 numbers[last] > numbers[first] ? "%s%ld-%ld" : "%s%ld", first ? "," : "",
                 numbers[first], numbers[last]);
    }
    return ft_format("rank%s %s", strpbrk(list, ",-") ? "s" : "", list);
}

const char *ft_describe_size(uint64_t bytes)
{
    double size = (double)bytes;
    int unit = -1;

    for (; size >= 1024; unit++)
        size /= 1024;
    return unit < 0 ? ft_format("%lu bytes", bytes) : ft_format("%.1f %ciB", size, "KMGTPE"[unit]);
}

const char *ft_describe_duration(int64_t nanoseconds)
{
    long seconds = nanoseconds < 0 ? 0 : nanoseconds / FT_SECOND;

    if (seconds < 120)
        return ft_format("%ld s", seconds);
    if (seconds < 7200)
        return ft_format("%ld min", seconds / 60);
    return seconds < 172800 ? ft_format("%ld h", seconds / 3600)
                            : ft_format("%ld days", seconds / 86400);
}

static const char *describe_previous(const struct ft_entry *entry)
{
    if (!*entry->previous)
        return entry->written_anew && !*entry->restart_from
                   ? "; it was being written anew, and no closed version of it was kept"
                   : "";
    if (ft_same(entry->restart_from, entry->previous))
        return ft_format("; it was being written anew, so restart from %s, its last closed version",
                         entry->previous);
    return ft_format("; restart from it, or from %s, its last closed version", entry->previous);
}

const char *ft_describe_file(const struct ft_entry *entry)
{
    const struct ft_entry *later = entry->as_found;
    bool sound = ft_entry_is_sound(entry);
    const char *text;

    if (!*entry->destination)
        return ft_format("could not save %s: %s%s", entry->source, entry->reason,
                         describe_previous(entry));
    if (ft_same(entry->source, entry->destination))
        text = ft_format("%s %s in place", sound ? "saved" : "left", entry->source);
    else
        text =
            ft_format("%s %s as %s", sound ? "saved" : "copied", entry->source, entry->destination);
    text = ft_format("%s (%s, %s%s%s)%s%s", text, ft_file_state_words[entry->state],
                     ft_entry_is_unchecked(entry) ? "not verified, " : "",
                     ft_describe_size(entry->bytes < 0 ? 0 : entry->bytes),
                     entry->state == FT_FILE_ROLLED_BACK
                         ? ft_format(", as of %s", ft_json_time(entry->as_of))
                         : "",
                     *entry->reason ? ": " : "", entry->reason);
    if (*entry->may_lack)
        text = ft_format("%s; it may lack %s", text, entry->may_lack);
    if (*entry->displaced)
        text = ft_format("%s; the file that had the name is now %s", text, entry->displaced);
    if (entry->took_out)
        text = ft_format("%s; the rollback took out what was written later, and `ftshim snapshot "
                         "--undone --output DIR` gives the file as it was found",
                         text);
    if (later && *later->destination)
        text = ft_format("%s; what was written later is in %s (%s: %s)", text, later->destination,
                         ft_file_state_words[later->state], later->reason);
    return ft_format("%s%s", text, describe_previous(entry));
}

const char *ft_describe_unfit(const struct ft_entry *entry)
{
    if (ft_entry_is_as_committed(entry))
        return "it was being written anew, and no closed version of it was kept";
    return ft_format("it is %s%s%s", ft_file_state_words[entry->state], *entry->reason ? ": " : "",
                     entry->reason);
}

static bool is_plain(const struct ft_entry *entry)
{
    return ft_entry_is_sound(entry) && !ft_entry_is_unchecked(entry) && !entry->took_out &&
           !*entry->previous && !entry->written_anew && !*entry->may_lack;
}

const char *ft_describe_companions(const struct ft_run *news)
{
    size_t count = news->companions.count;

    if (!count)
        return "";
    return ft_format(
        "copied %s as %s%s", news->companions.items->source, news->companions.items->destination,
        count > 1 ? ft_format(", and %zu more companion file%s", count - 1, count > 2 ? "s" : "")
                  : "");
}

const char *ft_describe_leftovers(const struct ft_run *news)
{
    const struct ft_leftover *file = news->left_behind.items;
    size_t count = news->left_behind.count;

    if (!count)
        return "";
    return ft_format("left behind on %s: %s (%s: %s)%s", file->host, file->path,
                     ft_describe_size(file->bytes), file->reason,
                     count > 1 ? ft_format(", and %s%zu more that the report lists",
                                           count >= FT_MOST_LEFTOVERS ? "at least " : "", count - 1)
                               : "");
}

void ft_describe_log_files(const struct ft_run *news)
{
    struct ft_entries files = news->files;
    size_t logged = 0;

    for (int plain = 0; plain <= 1; plain++)
        FT_EACH (entry, files)
            if (is_plain(entry) == plain && !entry->withdrawn && !entry->is_old_news &&
                logged++ < MOST_LOGGED_FILES)
                ft_log_info("%s", ft_describe_file(entry));
    if (logged > MOST_LOGGED_FILES)
        ft_log_info("and %zu more files", logged - MOST_LOGGED_FILES);
    if (news->companions.count)
        ft_log_info("%s", ft_describe_companions(news));
    if (news->left_behind.count)
        ft_log_info("%s", ft_describe_leftovers(news));
    FT_EACH (entry, files)
        if (entry->recoverable) {
            ft_log_info("put that right, and run `ftshim recover` on %s", entry->host);
            break;
        }
}
