#include "tools/report/run.h"

#include <string.h>

#include "common/base.h"

/* clang-format off */
const char *const ft_cause_kind_words[] = {
    [FT_CAUSE_ABORT] = "abort", [FT_CAUSE_SIGNAL] = "signal", [FT_CAUSE_EXIT] = "exit",
    [FT_CAUSE_MPI_ERROR] = "mpi-error", [FT_CAUSE_TERMINATED] = "terminated",
    [FT_CAUSE_KILLED] = "killed", [FT_CAUSE_DEADLOCK] = "deadlock", [FT_CAUSE_HANG] = "hang",
    [FT_CAUSE_FINALIZE_HANG] = "finalize-hang", [FT_CAUSE_KINDS] = NULL};
static const char *const committer_words[] = {
    [FT_BY_PROGRAM] = "program", [FT_BY_FTSHIM] = "ftshim", [FT_COMMITTERS] = NULL};
const char *const ft_file_state_words[] = {
    [FT_FILE_UNKNOWN] = "", [FT_FILE_FLUSHED] = "flushed", [FT_FILE_CLOSED] = "closed",
    [FT_FILE_ROLLED_BACK] = "rolled-back", [FT_FILE_UNVERIFIED] = "unverified",
    [FT_FILE_DAMAGED] = "damaged", [FT_FILE_LOST] = "lost", [FT_FILE_STATES] = NULL};
const char *const ft_outcome_words[] = {
    [FT_RUN_UNKNOWN] = "", [FT_RUN_RUNNING] = "running", [FT_RUN_COMPLETED] = "completed",
    [FT_RUN_FAILED] = "failed", [FT_RUN_LOST] = "lost", [FT_RUN_UNREADABLE] = "unreadable",
    [FT_RUN_OUTCOMES] = NULL};

#define ALWAYS FT_JSON_ALWAYS
#define KEPT FT_JSON_KEPT_LIST
#define LIST FT_JSON_LIST
#define REST offsetof(FT_SUBJECT, rest)

#define FT_SUBJECT struct ft_source
const struct ft_schema ft_source_schema = FT_SCHEMA(REST,
    FT_MEMBER(frame,    TEXT, 0),
    FT_MEMBER(file,     TEXT, ALWAYS),
    FT_MEMBER(line,     COUNT, ALWAYS),
    FT_MEMBER(function, TEXT, ALWAYS));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_module
const struct ft_schema ft_module_schema = FT_SCHEMA(REST,
    FT_MEMBER(path,     PATH, ALWAYS),
    FT_MEMBER(build_id, TEXT, ALWAYS));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_exception
const struct ft_schema ft_exception_schema = FT_SCHEMA(REST,
    FT_MEMBER(rank,    NUMBER, ALWAYS),
    FT_MEMBER(host,    TEXT, ALWAYS),
    FT_MEMBER(type,    TEXT, ALWAYS),
    FT_MEMBER(message, TEXT, ALWAYS),
    FT_MEMBER(frames,  OBJECT, KEPT | ALWAYS, &ft_source_schema));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_whereabouts
const struct ft_schema ft_whereabouts_schema = FT_SCHEMA(0,
    FT_MEMBER(rank,   COUNT, 0),
    FT_MEMBER(call,   TEXT, 0),
    FT_MEMBER(inside, FLAG, 0),
    FT_MEMBER(lasted, COUNT, 0));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_wait
static const struct ft_schema wait_schema = FT_SCHEMA(REST,
    FT_MEMBER(ranks, NUMBER, KEPT | ALWAYS), FT_MEMBER(call, TEXT, ALWAYS),
    FT_MEMBER(waits_for, NUMBER, KEPT | ALWAYS), FT_MEMBER(tag, NUMBER, ALWAYS),
    FT_MEMBER(communicator, TEXT, ALWAYS), FT_MEMBER(line, TEXT, ALWAYS));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_cause
const struct ft_schema ft_cause_schema = FT_SCHEMA(REST,
    FT_MEMBER(kind, WORD, ALWAYS, ft_cause_kind_words), FT_MEMBER(rank, NUMBER, ALWAYS),
    FT_MEMBER(host, TEXT, ALWAYS), FT_MEMBER(code, NUMBER, ALWAYS), FT_MEMBER(signal, TEXT, ALWAYS),
    FT_MEMBER(backtrace, TEXT, KEPT | ALWAYS), FT_MEMBER(signal_number, COUNT, 0),
    FT_MEMBER(message, TEXT, 0), FT_MEMBER(exception,     OBJECT, 0, &ft_exception_schema),
    FT_MEMBER(python,        OBJECT, KEPT, &ft_source_schema),
    FT_MEMBER(last_output,   TEXT, 0),
    FT_MEMBER(batch,         TEXT, 0),
    FT_MEMBER(in_finalize,   FLAG, 0),
    FT_MEMBER(finalized, FLAG, 0), FT_MEMBER(out_of_memory, FLAG, 0),
    FT_MEMBER(waits, OBJECT, KEPT, &wait_schema),
FT_MEMBER(waiting_rank, NUMBER, 0), FT_MEMBER(waiting_call, TEXT, 0),
    FT_MEMBER(presumed, FLAG, 0), FT_MEMBER(seen_on, TEXT, 0), FT_MEMBER(witness, TEXT, 0));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_entry
const struct ft_schema ft_entry_schema = FT_SCHEMA(REST,
    FT_MEMBER(rank, NUMBER, ALWAYS), FT_MEMBER(host, TEXT, ALWAYS), FT_MEMBER(source, PATH, ALWAYS),
    FT_MEMBER(destination, PATH, ALWAYS), FT_MEMBER(state, WORD, ALWAYS, ft_file_state_words),
    FT_MEMBER(verified, ANSWER, 0), FT_MEMBER(commit, WORD, ALWAYS, committer_words),
    FT_MEMBER(as_of, TIME, ALWAYS), FT_MEMBER(bytes, NUMBER, ALWAYS),
    FT_MEMBER(xxh128, TEXT, ALWAYS), FT_MEMBER(displaced, PATH, ALWAYS), FT_MEMBER(previous, PATH, ALWAYS), FT_MEMBER(restart_from, PATH, 0), FT_MEMBER(previous_basis, TEXT, 0),
    FT_MEMBER(relative, PATH, 0), FT_MEMBER(references, PATH, KEPT), FT_MEMBER(storage, PATH, KEPT),
    FT_MEMBER(previous_xxh128, TEXT, 0), FT_MEMBER(written_anew, FLAG, 0), FT_MEMBER(in_tree, PATH, 0),
    FT_MEMBER(may_lack, TEXT, 0), FT_MEMBER(own_state, WORD, 0, ft_file_state_words),
    FT_MEMBER(source_fingerprint, TEXT, 0),
    FT_MEMBER(raw, FLAG, 0), FT_MEMBER(source_unsound, FLAG, 0),
    FT_MEMBER(reason, TEXT, 0),
    FT_MEMBER(notes, TEXT, KEPT), FT_MEMBER(as_found, OBJECT, 0, &ft_entry_schema),
    FT_MEMBER(took_out, FLAG, 0), FT_MEMBER(commits, NUMBER, 0), FT_MEMBER(basis, TEXT, 0),
    FT_MEMBER(fingerprint, TEXT, 0), FT_MEMBER(undone, PATH, 0), FT_MEMBER(mirrored, FLAG, 0),
    FT_MEMBER(included, FLAG, 0), FT_MEMBER(provisional, FLAG, 0), FT_MEMBER(deferred, FLAG, 0),
    FT_MEMBER(recoverable, FLAG, 0), FT_MEMBER(withdrawn, FLAG, 0));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_leftover
const struct ft_schema ft_leftover_schema = FT_SCHEMA(REST,
    FT_MEMBER(host, TEXT, ALWAYS), FT_MEMBER(path, PATH, ALWAYS), FT_MEMBER(bytes, NUMBER, ALWAYS),
    FT_MEMBER(reason, TEXT, ALWAYS));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_stack
const struct ft_schema ft_stack_schema = FT_SCHEMA(REST,
    FT_MEMBER(call, TEXT, ALWAYS), FT_MEMBER(inside, FLAG, ALWAYS),
    FT_MEMBER(frames, TEXT, KEPT | ALWAYS), FT_MEMBER(python, OBJECT, KEPT, &ft_source_schema),
    FT_MEMBER(ranks, NUMBER, KEPT | ALWAYS));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_exec
static const struct ft_schema exec_schema = FT_SCHEMA(REST,
    FT_MEMBER(status, NUMBER, ALWAYS), FT_MEMBER(error, TEXT, ALWAYS));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_restart_file
static const struct ft_schema restart_file_schema = FT_SCHEMA(REST,
    FT_MEMBER(path, PATH, ALWAYS), FT_MEMBER(copy, PATH, ALWAYS), FT_MEMBER(bytes, NUMBER, ALWAYS),
    FT_MEMBER(host, TEXT, 0), FT_MEMBER(rank, NUMBER, 0), FT_MEMBER(relative, PATH, 0),
    FT_MEMBER(fingerprint, TEXT, 0), FT_MEMBER(follows_entry, FLAG, 0), FT_MEMBER(is_folder, FLAG, 0));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_restart_point
static const struct ft_schema restart_point_schema = FT_SCHEMA(REST,
    FT_MEMBER(as_of, TIME, ALWAYS), FT_MEMBER(worked_until, TIME, 0), FT_MEMBER(files, OBJECT, KEPT | ALWAYS, &restart_file_schema),
    FT_MEMBER(set_aside, PATH, KEPT | ALWAYS), FT_MEMBER(doubts, TEXT, KEPT | ALWAYS),
    FT_MEMBER(logs, OBJECT, KEPT, &restart_file_schema), FT_MEMBER(newer, OBJECT, KEPT, &restart_file_schema));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_open_at_failure
static const struct ft_schema open_file_schema = FT_SCHEMA(REST,
    FT_MEMBER(host, TEXT, ALWAYS), FT_MEMBER(rank, NUMBER, ALWAYS), FT_MEMBER(path, PATH, ALWAYS));
#undef FT_SUBJECT

#define FT_SUBJECT struct ft_run
const struct ft_schema ft_run_schema = FT_SCHEMA(REST,
    FT_MEMBER(format, COUNT, 0), FT_MEMBER(run, TEXT, 0), FT_MEMBER(outcome, WORD, 0, ft_outcome_words),
    FT_MEMBER(ranks, COUNT, 0), FT_MEMBER(host, TEXT, 0), FT_MEMBER(command, TEXT, KEPT | ALWAYS),
    FT_MEMBER(started, TIME, ALWAYS), FT_MEMBER(ended, TIME, ALWAYS),
    FT_MEMBER(cause, OBJECT, ALWAYS, &ft_cause_schema), FT_MEMBER(stalled_since, TIME, 0),
    FT_MEMBER(files, OBJECT, LIST | ALWAYS, &ft_entry_schema),
    FT_MEMBER(companions, OBJECT, LIST, &ft_entry_schema),
    FT_MEMBER(left_behind, OBJECT, LIST | ALWAYS, &ft_leftover_schema), FT_MEMBER(in_scratch, FLAG, 0),
    FT_MEMBER(unheard, FLAG, 0), FT_MEMBER(fast_path, PATH, LIST),
    FT_MEMBER(restart_point, OBJECT, ALWAYS, &restart_point_schema),
    FT_MEMBER(being_written, OBJECT, LIST | ALWAYS, &open_file_schema),
    FT_MEMBER(stacks, OBJECT, LIST, &ft_stack_schema), FT_MEMBER(modules,         OBJECT, LIST, &ft_module_schema),
    FT_MEMBER(names,           OBJECT, LIST, &ft_source_schema),
    FT_MEMBER(waiting,         TEXT, LIST),
    FT_MEMBER(whereabouts,     OBJECT, LIST, &ft_whereabouts_schema),
    FT_MEMBER(warnings, TEXT, LIST),
    FT_MEMBER(problems, TEXT, LIST), FT_MEMBER(silent_hosts, TEXT, LIST),
    FT_MEMBER(exec, OBJECT, 0, &exec_schema), FT_MEMBER(attempt, COUNT, 0), FT_MEMBER(launch, PATH, 0),
    FT_MEMBER(previous_report, PATH, 0), FT_MEMBER(batch_job, TEXT, 0), FT_MEMBER(error, TEXT, 0),
    FT_MEMBER(last_seen, TIME, 0), FT_MEMBER(folder, PATH, 0));
/* clang-format on */

void ft_run_free(struct ft_run *run)
{
    ft_json_free(&ft_run_schema, run);
}

struct ft_cause ft_cause_new(enum ft_cause_kind kind, int64_t rank, const char *host)
{
    struct ft_cause cause;

    ft_json_blank(&ft_cause_schema, &cause);
    cause.kind = kind;
    if (rank >= 0) {
        cause.rank = rank;
        cause.host = ft_text_as_utf8(host);
    }
    return cause;
}

const struct ft_cause *ft_cause_keep(struct ft_cause cause)
{
    return ft_keep(&cause, sizeof cause);
}

const struct ft_cause *ft_cause_presumed(void)
{
    struct ft_cause cause = ft_cause_new(FT_CAUSE_KILLED, FT_NONE, NULL);

    cause.presumed = true;
    return ft_cause_keep(cause);
}

/* A rescue calls this for each of its files, so it compares keys, which is quicker than texts. */
struct ft_entry *ft_entries_find(struct ft_entries files, const char *host, const char *source)
{
    uint64_t host_key = ft_key(ft_text_as_utf8(host));
    uint64_t source_key = ft_key(source);

    while (files.count--) {
        struct ft_entry *entry = &files.items[files.count];

        if ((uintptr_t)entry->source == source_key && (uintptr_t)entry->host == host_key)
            return entry;
    }
    return NULL;
}

void ft_entries_merge(struct ft_entries *files, struct ft_entries news)
{
    struct ft_entries both[] = {*files, news};
    struct ft_entries merged = {0};
    struct ft_map places = {0};

    for (size_t i = 0; i < FT_COUNT(both); i++)
        FT_EACH (entry, both[i]) {
            uint64_t key = (uintptr_t)ft_format("%s:%s", entry->host, entry->source);
            uint64_t place = ft_map_get(&places, key);

            if (place && place <= merged.count) {
                merged.items[place - 1] = *entry;
            } else {
                FT_APPEND(merged, *entry);
                ft_map_set(&places, key, merged.count);
            }
        }
    ft_map_clear(&places);
    FT_CLEAR(*files);
    FT_EACH (entry, merged)
        if (!entry->withdrawn)
            FT_APPEND(*files, *entry);
    FT_CLEAR(merged);
}

void ft_modules_add(struct ft_modules *modules, struct ft_modules more)
{
    FT_EACH (added, more) {
        bool known = false;

        FT_EACH (module, *modules)
            known |=
                ft_same(module->path, added->path) && ft_same(module->build_id, added->build_id);
        if (!known)
            FT_APPEND(*modules, *added);
    }
}

static int compare_leftovers(const void *left, const void *right)
{
    const struct ft_leftover *a = left;
    const struct ft_leftover *b = right;

    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                                : strcmp(a->path, b->path);
}

void ft_leftovers_trim(struct ft_leftovers *leftovers)
{
    if (leftovers->count)
        qsort(leftovers->items, leftovers->count, sizeof *leftovers->items, compare_leftovers);
    leftovers->count = ft_min(leftovers->count, FT_MOST_LEFTOVERS);
}

bool ft_run_has_results(const struct ft_run *news)
{
    return news->files.count || news->companions.count || news->left_behind.count ||
           news->problems.count;
}

void ft_run_add_results(struct ft_run *news, const struct ft_run *more)
{
    FT_EXTEND(news->files, more->files);
    FT_EXTEND(news->companions, more->companions);
    FT_EXTEND(news->left_behind, more->left_behind);
    FT_EXTEND(news->problems, more->problems);
    FT_EACH (directory, more->fast_path)
        ft_texts_add(&news->fast_path, *directory);
}

bool ft_entry_is_sound(const struct ft_entry *entry)
{
    return entry && (entry->state == FT_FILE_FLUSHED || entry->state == FT_FILE_CLOSED ||
                     entry->state == FT_FILE_ROLLED_BACK);
}

bool ft_entry_is_as_committed(const struct ft_entry *entry)
{
    return ft_entry_is_sound(entry) ||
           (entry->state == FT_FILE_UNVERIFIED && entry->commit && !entry->own_state);
}

bool ft_entry_restarts_from_previous(const struct ft_entry *entry)
{
    return *entry->previous && ft_same(entry->restart_from, entry->previous);
}

bool ft_entry_can_restart(const struct ft_entry *entry)
{
    return ft_entry_restarts_from_previous(entry) ||
           (ft_entry_is_as_committed(entry) && (!entry->written_anew || *entry->restart_from));
}

bool ft_run_left_behind(const struct ft_run *run, const char *path)
{
    FT_EACH (file, run->left_behind)
        if (ft_same(file->path, path))
            return true;
    return run->left_behind.count >= FT_MOST_LEFTOVERS;
}

bool ft_entry_is_unchecked(const struct ft_entry *entry)
{
    return ft_entry_is_sound(entry) && entry->verified == false && !entry->raw;
}
