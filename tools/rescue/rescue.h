/* The one rescue routine. The guardian, `ftshim recover` and `ftshim snapshot` all call it, and it
 * always publishes a file's last commit. */
#pragma once

#include "store/record.h"
#include "tools/rescue/verify.h"
#include "tools/run/report.h"

enum ft_occasion {
    FT_ON_FAILURE,   /* writers that live have been stopped */
    FT_ON_DEATH,     /* none is left, or those that are have gone on */
    FT_ON_SUSPICION, /* the job may be healthy: touch nothing of its own, and displace nothing */
    FT_ON_SUCCESS,
    FT_ON_REQUEST, /* a snapshot: copy every file, wherever it lies */
};

struct ft_rescue {
    enum ft_occasion occasion;
    const char *folder; /* the run's */
    const char *target; /* the directory to publish in */
    const char *host;   /* whose records to take */
    int64_t patience;
    const json_t *earlier; /* entries from earlier rescues of this run; or NULL */
    struct ft_verifier verifier;
    /* Results: */
    json_t *files;    /* an entry for each file that this call did anything about */
    json_t *problems; /* texts that name what was refused */
    json_t *names;    /* the destinations taken so far */
    json_t *wanted; /* the only files whose mirrors count; NULL if there was no state to tell by */
    json_t *mirrored; /* the paths of the files that have a mirror */
    bool unfinished;  /* another attempt could save more */
};

void ft_rescue_begin(struct ft_rescue *rescue);
void ft_rescue_end(struct ft_rescue *rescue);

/* Rescues the files that have records in these state DIRECTORIES. */
void ft_rescue_states(struct ft_rescue *rescue, const json_t *directories);

/* Publishes the host's mirrors of files that have no better copy. */
void ft_rescue_mirrors(struct ft_rescue *rescue);

/* Copies, as they are, the files that GLOBS match in these fast-path DIRECTORIES. */
void ft_rescue_included(struct ft_rescue *rescue, const char *globs, const json_t *directories,
                        bool keep_paths, int64_t since);

/* Adds, as lost, those of FILES that still exist. Each has a "source", "rank" and "reason". */
void ft_rescue_unprotected(struct ft_rescue *rescue, const json_t *files);

/* Deletes the copies that were saved on suspicion, unless something has changed them. */
void ft_rescue_withdraw(struct ft_rescue *rescue);

/* Deletes the host's records, journals and mirrors. */
void ft_rescue_clean(const char *folder, const char *host, const json_t *directories);

/* Where the mirror of RECORD's file is, or would be. */
int ft_rescue_mirror_stem(char *stem, const char *folder, const struct ft_record *record,
                          struct ft_error *error);

/* Calls VISIT for each readable record of HOST in DIRECTORY. */
void ft_rescue_each(const char *directory, const char *host,
                    void (*visit)(const char *stem, const struct ft_record *record, void *context),
                    void *context);
