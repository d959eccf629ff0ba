/* A run, its cause and its files, as the report has them. libftshim(7) says what the members mean.
 * Texts are kept and never NULL, and only a run owns anything. */
#pragma once

#include "common/protocol.h"
#include "tools/report/json.h"
#include "tools/support/values.h"

#define FT_REPORT_FORMAT 1

/* A place in the source: of a Python frame, or of the native FRAME that it names. One of those has
 * several where calls are inlined, the innermost first. */
struct ft_source {
    const char *frame, *file, *function;
    int64_t line;
    const char *rest;
};

FT_LIST(ft_sources, struct ft_source);

struct ft_module {
    const char *path, *build_id;
    const char *rest;
};

FT_LIST(ft_modules, struct ft_module);

struct ft_exception {
    int64_t rank;
    const char *host, *type, *message;
    struct ft_sources frames;
    const char *rest;
};

FT_LIST(ft_numbers, int64_t);

/* Ranks that are blocked in one call for the same thing. Its lists are kept. */
struct ft_wait {
    struct ft_numbers ranks, waits_for; /* none stands for any rank */
    const char *call, *communicator, *line;
    int64_t tag;
    const char *rest;
};

FT_LIST(ft_waits, struct ft_wait);

struct ft_cause {
    enum ft_cause_kind kind;
    int64_t rank, code, signal_number, waiting_rank;
    const char *host, *signal, *message, *waiting_call;
    struct ft_texts backtrace;
    struct ft_waits waits;
    struct ft_sources python;
    const struct ft_exception *exception;
    const char *last_output;
    const char *batch; /* what the batch system says it did */
    bool finalized, in_finalize, out_of_memory;
    bool presumed; /* it only says that none is known */
    const char *seen_on,
        *witness; /* the hosts of the agent that saw it, and of the hub that wrote it */
    const char *rest;
};

enum ft_file_state {
    FT_FILE_UNKNOWN,
    FT_FILE_FLUSHED,
    FT_FILE_CLOSED,
    FT_FILE_ROLLED_BACK,
    FT_FILE_UNVERIFIED,
    FT_FILE_DAMAGED,
    FT_FILE_LOST,
    FT_FILE_STATES
};
enum ft_committer { FT_BY_NOBODY, FT_BY_PROGRAM, FT_BY_FTSHIM, FT_COMMITTERS };

struct ft_entry {
    int64_t rank, verified, as_of, bytes, commits;
    const char *host, *source, *destination, *xxh128, *displaced, *reason;
    enum ft_file_state state;
    enum ft_committer commit;
    struct ft_texts notes;
    const struct ft_entry *as_found;
    const char *previous, *restart_from;
    const char *previous_basis; /* the fingerprint of what `previous` was copied from */
    const char *previous_xxh128;
    bool written_anew; /* there was a version before, whether or not it is kept */
    const char
        *in_tree; /* its second name below the work directory, which has its folders; or empty */
    const char *may_lack;                /* what a library above HDF5 may not have handed over */
    enum ft_file_state own_state;        /* while a part that it refers to makes it unverified */
    const char *source_fingerprint;      /* of the source, as the job or its rescue left it */
    const char *relative;                /* the source's path below its fast-path directory */
    struct ft_texts references, storage; /* the files that it names, as it names them */
    bool raw;                            /* external storage, which is not HDF5 */
    bool source_unsound;                 /* until its writers are dead */
    const char *basis;       /* names what was published, to tell whether it needs doing again */
    const char *fingerprint; /* of the destination, to tell whether anything has touched it */
    const char *undone;      /* the stem of what a rollback in place replaced */
    bool took_out, mirrored, included;
    bool provisional; /* saved on suspicion */
    bool deferred;    /* in place, and still in use */
    bool recoverable; /* lost only until `ftshim recover` */
    bool is_old_news; /* it is not worth a line again; never stored */
    bool withdrawn;   /* as news, it takes the older entry away */
    const char *rest;
};

FT_LIST(ft_entries, struct ft_entry);

struct ft_leftover {
    const char *host, *path, *reason;
    int64_t bytes;
    const char *rest;
};

FT_LIST(ft_leftovers, struct ft_leftover);

struct ft_stack {
    struct ft_numbers ranks;
    const char *call;
    bool inside;
    struct ft_texts frames;
    struct ft_sources python;
    const char *rest;
};

FT_LIST(ft_stacks, struct ft_stack);

/* Where a rank of a live run is. */
struct ft_whereabouts {
    int64_t rank;
    const char *call;
    bool inside;
    int64_t lasted; /* since it entered that call, or left it */
};

FT_LIST(ft_all_whereabouts, struct ft_whereabouts);

/* One file of the restart point, or one that is newer than that. */
struct ft_restart_file {
    const char *path, *copy;
    int64_t bytes, rank;
    const char *host;
    const char *relative;    /* its path below the folder that `restore --to` names */
    const char *fingerprint; /* of the copy */
    bool follows_entry;      /* its entry in the run's files says which version it is */
    bool is_folder;
    const char *rest;
};
FT_LIST(ft_restart_files, struct ft_restart_file);

/* Its lists are kept. */
struct ft_restart_point {
    int64_t as_of, worked_until;
    struct ft_restart_files files;
    struct ft_restart_files logs;  /* those that are not on the fast path, and so no companions */
    struct ft_restart_files newer; /* what is to be moved aside, or replaced */
    struct ft_texts set_aside, doubts;
    const char *rest;
};

struct ft_open_at_failure {
    const char *host, *path;
    int64_t rank;
    const char *rest;
};

struct ft_exec {
    int64_t status;
    const char *error;
    const char *rest;
};

/* A run is never stored as lost or unreadable: that is what `ftshim status` makes of a run. */
enum ft_outcome {
    FT_RUN_UNKNOWN,
    FT_RUN_RUNNING,
    FT_RUN_COMPLETED,
    FT_RUN_FAILED,
    FT_RUN_LOST,
    FT_RUN_UNREADABLE,
    FT_RUN_OUTCOMES
};

/* Zeroed, it is news of nothing. */
struct ft_run {
    int64_t format, ranks, attempt, started, ended;
    int64_t stalled_since; /* as news, FT_NONE takes it back */
    const char *run, *host, *launch, *previous_report, *batch_job;
    enum ft_outcome outcome;
    struct ft_texts command; /* kept */
    const struct ft_cause *cause;
    const struct ft_exec *exec;
    struct ft_entries files, companions;
    struct ft_leftovers left_behind;
    const struct ft_restart_point *restart_point;
    FT_LIST(, struct ft_open_at_failure) being_written;
    bool knows_restart_point; /* as news, it replaces those two even if it has neither; never stored
                               */
    struct ft_texts fast_path; /* its directories on the hosts that have saved files */
    bool in_scratch;           /* the work directory is itself lost with the job */
    bool unheard;              /* the launcher had stopped listening when the failure was told */
    struct ft_stacks stacks;
    struct ft_modules modules; /* those of the frames that have a build id */
    struct ft_sources names;
    struct ft_texts waiting;               /* who waits for whom, in words */
    struct ft_all_whereabouts whereabouts; /* only in the answer of a live run */
    struct ft_texts warnings, problems, silent_hosts;
    const char *folder, *error; /* these three only in `ftshim status` */
    int64_t last_seen;
    const char *rest;
};

extern const struct ft_schema ft_cause_schema, ft_entry_schema, ft_leftover_schema, ft_stack_schema,
    ft_source_schema, ft_module_schema, ft_exception_schema, ft_whereabouts_schema, ft_run_schema;
extern const char *const ft_outcome_words[], *const ft_file_state_words[],
                                                 *const ft_cause_kind_words[];

void ft_run_free(struct ft_run *run);

/* RANK is negative if no one rank is to blame, and HOST is then ignored. */
struct ft_cause ft_cause_new(enum ft_cause_kind kind, int64_t rank, const char *host);
const struct ft_cause *ft_cause_keep(struct ft_cause cause);
const struct ft_cause *ft_cause_presumed(void);

/* Whether a restart can use ENTRY's file, and whether that is its version before. */
bool ft_entry_can_restart(const struct ft_entry *entry);
bool ft_entry_restarts_from_previous(const struct ft_entry *entry);

/* One part of a family or split file cannot be verified, but has a commit like any other file. */
bool ft_entry_is_as_committed(const struct ft_entry *entry);

bool ft_run_left_behind(const struct ft_run *run, const char *path);

/* The last entry for that source on that host, or NULL. */
struct ft_entry *ft_entries_find(struct ft_entries files, const char *host, const char *source);

/* Each of NEWS replaces the entry of the same host and source, or is added. */
void ft_entries_merge(struct ft_entries *files, struct ft_entries news);

/* Adds those of MORE that MODULES lacks. */
void ft_modules_add(struct ft_modules *modules, struct ft_modules more);

/* Keeps only the largest, in order. */
#define FT_MOST_LEFTOVERS 100
void ft_leftovers_trim(struct ft_leftovers *leftovers);

/* Whether NEWS tells of any file or problem. */
bool ft_run_has_results(const struct ft_run *news);

/* Adds those of MORE to NEWS. */
void ft_run_add_results(struct ft_run *news, const struct ft_run *more);

/* ENTRY may be NULL. One that is unchecked is sound by its journal, but HDF5 has not read it. */
bool ft_entry_is_sound(const struct ft_entry *entry);
bool ft_entry_is_unchecked(const struct ft_entry *entry);
