/* What a job did to its files, worked out from its logs. None of these steps touches a disk:
 *
 *     timeline   events become acts, and acts are traced to files through every rename
 *     scratch    files that came and went are left out
 *     databases  and so are those that have a journal of their own
 *     series     acts on like names form a series, and those of one checkpoint a generation
 *     moment     generations that belong together form a set, and the unfinished sets are undone
 *
 * The restart point is what is left: the files as they would be without the undone acts. */
#pragma once

#include "common/file_log.h"
#include "tools/restart/log.h"
#include "tools/support/values.h"

enum ft_act_kind { FT_ACT_WRITE, FT_ACT_RENAME, FT_ACT_DELETE, FT_ACT_FOLDER };

struct ft_job_file;
struct ft_generation;

struct ft_act {
    enum ft_act_kind kind;
    const struct ft_logged *logged; /* its first event */
    uint16_t flags;                 /* of all its events */
    int64_t begin, end;
    uint64_t collectives; /* at its end */
    bool is_open;         /* it never ended */
    bool is_cancelled, overwrites;
    uint64_t bytes; /* these two of the file, at its end */
    int64_t modified;
    struct ft_job_file *file;         /* that it writes, renames or makes; or NULL */
    struct ft_job_file *replaced;     /* that it deletes or renames over; or NULL */
    struct ft_act *next_write;        /* of the same file */
    struct ft_generation *generation; /* NULL for the writing of a log */
    bool is_undone;
};

struct ft_job_file {
    const struct ft_logged *logged; /* the last event that named it */
    const char *first_path;         /* NULL unless it was there before the job */
    const char *last_path;          /* NULL if the job deleted it */
    const char *second_path;        /* that the job first renamed it to; or NULL */
    const char *path;               /* at the restart point; NULL if it was not there then */
    bool is_folder;
    bool is_log;          /* it only grows, or its writes are not followed; it is never cut */
    bool recovers_itself; /* it is a database in use, or its journal, and stays as it is */
    bool may_be_scratch;  /* all files like it have been gone for a while */
    struct ft_act *first_write, *last_write, *deletion;
    struct ft_act *origin; /* the act that made it, or NULL */
};

struct ft_timeline {
    const struct ft_file_log *log;
    FT_LIST(, struct ft_act) acts; /* by their beginning */
    FT_LIST(, struct ft_job_file *) files;
    FT_LIST(, void *) blocks;                      /* that it owns */
    int64_t origin;                                /* the wall time of its time 0 */
    int64_t progress;                              /* the ranks were all at work until then */
    uint64_t fewest_collectives, most_collectives; /* that a rank had begun by then */
    bool has_gap, has_whole_flushes;
    /* Found by moment.h: */
    const struct ft_act *doubted; /* the first act of a set that may be incomplete; or NULL */
};

/* LOG is in order, and outlives the timeline. */
struct ft_timeline ft_timeline_of(const struct ft_file_log *log);
void ft_timeline_free(struct ft_timeline *timeline);

/* Zeroed memory that lasts as long as the timeline. */
void *ft_timeline_allocate(struct ft_timeline *timeline, size_t size);

/* Sets each file's `path`, leaving out the acts that are undone. */
void ft_timeline_replay(struct ft_timeline *timeline);

/* The file's last write that is not undone, or NULL. */
const struct ft_act *ft_file_version(const struct ft_job_file *file);

/* Its first write that is, or NULL. */
const struct ft_act *ft_file_first_undone(const struct ft_job_file *file);

static inline bool ft_act_has(const struct ft_act *act, uint16_t flag)
{
    return act->flags & flag;
}

/* The file that it writes, renames, makes or deletes. */
static inline struct ft_job_file *ft_act_subject(const struct ft_act *act)
{
    return act->file ? act->file : act->replaced;
}

static inline uint64_t ft_act_id(const struct ft_act *act)
{
    return act->logged->event.id;
}

/* Hosts each have their own fast path, so there the same path is another file's. */
static inline uint64_t ft_logged_key(const struct ft_logged *logged, const char *path)
{
    return ft_hash_text(path, logged->event.flags & FT_EVENT_ON_FAST_PATH ? logged->host + 1 : 0);
}
