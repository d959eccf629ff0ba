/* The parallel files that this rank has open: HDF5 files that it writes through MPI-IO, together
 * with the other members of a communicator. Member 0 keeps the record, and each keeps a shard.
 *
 * The structs are used again and never freed, so the list can be walked with no lock. The shard
 * needs the lock of shim/files/file.h, which is never held while other ranks are waited for. */
#pragma once

#include "shim/files/file.h"
#include "shim/formats/hdf5_calls.h"
#include "shim/mpi/layout.h"
#include "shim/mpi/meeting.h"
#include "store/shard_writer.h"

/* What the members meet about. */
enum ft_topic {
    FT_TOPIC_OPEN = 1,
    FT_TOPIC_OPENED,
    FT_TOPIC_RECORDED,
    FT_TOPIC_ROOM,
    FT_TOPIC_COPIED,
    FT_TOPIC_KEPT,
    FT_TOPIC_CUT,
    FT_TOPIC_FLUSH,
    FT_TOPIC_COMMIT,
    FT_TOPIC_EARLIER_KEPT,
    FT_TOPIC_CLOSE,
    FT_TOPIC_DUE,
    FT_TOPIC_ABLE,
    FT_TOPIC_WRITTEN,
};

/* When the members next ask whether a periodic flush is due, by their count of collectives. */
struct ft_pace {
    uint64_t calls, next, step;
    uint64_t
        routines; /* how many of those that were only counted for all files it has caught up with */
    uint64_t writes,
        most_writes;        /* collective ones since the last such call, and between any two */
    int64_t asked, checked; /* the second is when HDF5 last held nothing unwritten */
    struct {
        ft_word comm;
        bool covers;
    } known[4]; /* communicators */
    uint32_t freed_comms;
    unsigned learnt;
};

struct ft_opening {
    ft_word comm;
    struct ft_library *library;
    struct ft_thread *opener;
    bool calls_may_overlap;     /* some member has MPI_THREAD_MULTIPLE */
    int (*region_depth)(void);  /* OpenMP's omp_get_level; or NULL */
    struct ft_file *file;       /* on member 0 */
    uint64_t lowest;            /* offset that the view can reach */
    bool has_view;              /* other than the plain one of bytes */
    struct ft_layout_view view; /* zeroed unless HDF5 set it, which frees no type that is in use */
    uint64_t logical_time;      /* as in a shard's entry */
    uint64_t edits, frees; /* calls that change metadata since the commit; those that free space */
    bool written;          /* since the commit */
    bool wrote_last;       /* a write came later than HDF5's last collective */
    struct ft_thread *flusher;   /* has met the others in a flush that has yet to end */
    bool fenced;                 /* it must not be written any more */
    struct ft_commit own_commit; /* the program's last, as which the file as it found it counts */
    bool has_last;               /* a last flush is stored */
    struct ft_pace pace;
};

struct ft_parallel {
    struct ft_parallel *next;
    int number;             /* in the name of its shard */
    bool taken;             /* it is open, or being opened */
    _Atomic ft_word handle; /* 0 unless it is open */
    struct ft_state *state; /* where its shard is; or NULL */
    uint64_t charged;       /* to the state's disk */
    uint32_t shortages;     /* of the disk's, those that it has answered */
    struct ft_tree tree;
    struct ft_shard_writer shard;
    struct ft_opening open;
};

struct ft_parallel *ft_parallel_first(void);

#define FT_EACH_PARALLEL(parallel)                                                                 \
    for (struct ft_parallel *parallel = ft_parallel_first(); parallel; parallel = parallel->next)  \
        if (parallel->handle)

struct ft_parallel *ft_parallel_find(ft_word handle);

/* The one that comes after AFTER, or with NULL the first, in an order that all members share. */
struct ft_parallel *ft_parallel_in_order(const struct ft_parallel *after);

static inline bool ft_parallel_spans(const struct ft_parallel *parallel)
{
    return parallel->shard.header.flags & FT_SHARD_SPANS;
}

static inline uint64_t ft_parallel_topic(const struct ft_parallel *parallel, enum ft_topic topic)
{
    return parallel->shard.header.epoch << 8 | topic;
}

/* Most of the program's collectives gather the members of every file and lead to nothing else. They
 * are counted once for all files, so that they cost the same however many are open. */
struct ft_routine {
    ft_word comm;             /* on which they are; 0 if the next must be looked into */
    struct ft_thread *thread; /* that makes them */
    uint32_t freed_comms;
    _Atomic uint64_t count;
    uint64_t limit; /* of the count, at which some file's members must meet */
};

struct ft_routine *ft_parallel_routine(void);

/* Adds those to the file's own counts. Call with the lock, before these are used. */
void ft_parallel_catch_up(struct ft_parallel *parallel);

/* With the lock, after a call that all the file's members have come to. */
void ft_parallel_note_gatherings(struct ft_parallel *parallel, uint64_t count);

/* Has a network file system look at what other hosts have written. */
void ft_parallel_revalidate(struct ft_parallel *parallel);

/* The rest needs the lock. This takes one that is not in use, or returns NULL. */
struct ft_parallel *ft_parallel_take(void);

/* Gives it a shard in STATE, with the shard's header. */
int ft_parallel_begin(struct ft_parallel *parallel, struct ft_state *state);
void ft_parallel_release(struct ft_parallel *parallel);

/* Call after anything that may have changed the shard's size. */
void ft_parallel_settle(struct ft_parallel *parallel);

void ft_parallel_fault(struct ft_parallel *parallel, enum ft_fault fault);
void ft_parallel_warn(const struct ft_parallel *parallel);
void ft_parallel_forget_last(struct ft_parallel *parallel);

/* For the sentinel: gives shards up as ft_budget_keep does journals, and returns the same. */
bool ft_parallel_keep_budget(void);

/* Deletes the shards that are not in use. */
void ft_parallel_tidy(void);

/* A forked child must not keep the shards' locks alive. It has no lock, and needs none. */
void ft_parallel_forget(void);
