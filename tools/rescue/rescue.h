/* The one rescue routine. The guardian, `ftshim recover` and `ftshim snapshot` all call it, and it
 * always publishes a file's last commit. */
#pragma once

#include <stdio.h>

#include "store/record.h"
#include "tools/report/manifest.h"
#include "tools/rescue/holds.h"
#include "tools/rescue/occasion.h"
#include "tools/rescue/verify.h"
#include "tools/restart/log.h"
#include "tools/restart/timeline.h"

struct ft_home {
    const char *source, *name; /* the second is its path in the target */
    int rank;
    size_t tree_offset; /* as in its record */
};

/* A file that a run had open, some time between two others. */
struct ft_open_file {
    const char *path;
    int64_t from, until;
};

/* What history.c has read so far. */
struct ft_history {
    int64_t end;
    bool is_loaded;
    struct ft_entries left_open;   /* the latest run's first */
    struct ft_entries rolled_back; /* where they lay */
    FT_LIST(, struct ft_open_file) unrecovered;
};

struct ft_rescue {
    enum ft_occasion occasion;
    const char *folder;             /* the run's */
    const char *target;             /* the directory to publish in */
    const struct ft_manifest *host; /* whose files to take */
    int64_t timeout;
    bool is_only_host;
    struct ft_entries earlier;   /* from earlier rescues of this run; borrowed */
    const struct ft_run *before; /* has their companions and leftovers; or NULL */
    void (*on_saved)(void);      /* called once the protected files are safe; or NULL */
    void (*on_wait)(void);       /* called while other hosts' ranks have yet to die; or NULL */

    /* The rest starts zeroed. The results: */
    struct ft_entries files;   /* those that this call did anything about */
    struct ft_entries amended; /* earlier entries whose sources have now been made sound */
    struct ft_entries companions;
    struct ft_leftovers left_behind;
    struct ft_texts problems;   /* what was refused */
    bool unfinished;            /* another attempt could save more */
    struct ft_texts unrecorded; /* protected files whose records were not found */
    bool has_seen_host;         /* it found a state directory, or the host's log of files */

    struct ft_verifier verifier; /* its `hangs` count those of the pool's verifiers too */
    struct ft_map names;         /* the destinations taken so far, and by whom */
    struct ft_holds holds;
    struct ft_file_log log;
    struct ft_timeline timeline; /* of this host alone */
    struct ft_map logged;        /* its files, by the hash of their last path */
    struct ft_texts copies; /* of the restart point, as they were when the log was read; kept */
    const _Atomic bool *is_cancelled; /* for a sync, which then stops copying; or NULL */
    struct ft_map companions_seen;    /* the paths that have been dealt with */
    int64_t companion_bytes;          /* that have been copied */
    struct ft_history history;
    bool has_sought_name_list;
    FILE *name_list;        /* where a job's only host stores those; or NULL */
    struct ft_map mirrored; /* the paths that have a mirror */
    struct ft_map present;  /* those that the program still has, if `knows_present` */
    bool knows_present;
    FT_LIST(, struct ft_home) homes; /* one for each protected file on the fast path */
    struct ft_stopwatch waited;      /* for other hosts' ranks, by all files together */
};

static inline const struct ft_permissions *ft_rescue_may(const struct ft_rescue *rescue)
{
    return &ft_permissions_on[rescue->occasion];
}

void ft_rescue_end(struct ft_rescue *rescue);

/* Adds the results to NEWS. */
void ft_rescue_tell(const struct ft_rescue *rescue, struct ft_run *news);

/* PATH below the longest fast-path directory that it is in. It is empty if there is none, or if the
 * work directory is nearer. */
const char *ft_rescue_relative(const struct ft_rescue *rescue, const char *path);

/* Rescues the files that have records in the host's state directories. */
void ft_rescue_states(struct ft_rescue *rescue);

/* Publishes the host's mirrors of files that have no better copy. */
void ft_rescue_mirrors(struct ft_rescue *rescue);

/* What any host can save for this one: the files that it wrote with other hosts, and its mirrors.
 */
void ft_rescue_from_afar(struct ft_rescue *rescue);

/* Adds an entry for FILE as lost, unless it has one. */
void ft_rescue_add_lost(struct ft_rescue *rescue, const struct ft_listed *file, const char *reason);

/* Copies, as they are, the files that FTSHIM_INCLUDE matches. */
void ft_rescue_included(struct ft_rescue *rescue);

/* Copies the job's other files from the fast path, and lists those that it leaves. A first call can
 * take ONLY_RESTART_POINT. */
void ft_rescue_companions(struct ft_rescue *rescue, bool only_restart_point);

/* Brings the mirror of one live file up to its last commit. Returns 1 if the mirror has that now,
 * and 0 if there is none to mirror just now. */
int ft_rescue_sync(struct ft_rescue *rescue, const char *stem, const struct ft_record *record,
                   struct ft_error *error);

/* Deletes the copies that were saved on suspicion, unless something has changed them. */
void ft_rescue_withdraw(struct ft_rescue *rescue);
