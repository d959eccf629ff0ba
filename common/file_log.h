/* A host's log of what a run does to its files. Ranks and their children append to it, each event
 * before the thing that it tells of. So it is right after a SIGKILL, tells the job's files from
 * other jobs', and outlives a state directory that is deleted. docs/ftshim-store.5 has its layout.
 *
 * An act is one thing that the job does to a file: a stretch of writing, a rename, a deletion or
 * the making of a folder. The events of one act have the same id. */
#pragma once

#include <limits.h>

#include "common/base.h"

/* The values are stored. */
enum ft_event_kind {
    /* The guardian's: */
    /* The ranks were still at work at `time`, which is `modified` by the wall clock. They had begun
     * from `collectives` to `bytes` collectives. FT_EVENT_STAYS_OPEN stands for
     * FTSHIM_COMMITS=program. */
    FT_LOGGED_PROGRESS = 'A',
    FT_LOGGED_GAP = 'G', /* some event could not be logged */
    /* Those that belong to no act: */
    FT_LOGGED_WRITTEN = 'W',   /* the job writes the file, in a way that is not followed */
    FT_LOGGED_PROTECTED = 'P', /* it has been given a record */
    FT_LOGGED_DROPPED = 'D',   /* it is no longer a protected file's path */
    /* Those that begin an act. `bytes` and `modified` are of what had the path until then: */
    FT_LOGGED_BEGIN = 'B',
    FT_LOGGED_FLUSH = 'F', /* a commit of the program's in a journalled file; a whole act */
    FT_LOGGED_RENAME = 'R',
    FT_LOGGED_DELETE = 'X',
    FT_LOGGED_FOLDER = 'M',
    /* Those that go on with one: */
    FT_LOGGED_OVERWRITE = 'O', /* old bytes are about to be lost, unless they have been kept */
    FT_LOGGED_END = 'E',       /* `bytes` and `modified` are the file's now */
    FT_LOGGED_CLOSE = 'L',     /* the file that it left open has been closed, with no more change */
    FT_LOGGED_CANCEL = 'C',    /* the call failed, or the file turned out to have no name */
};

enum ft_event_flag {
    FT_EVENT_EXISTED = 1,      /* something had the path before */
    FT_EVENT_FRESH = 2,        /* the act begins with an empty file */
    FT_EVENT_JOURNALLED = 4,   /* the file is a protected one, whose journal has its old bytes */
    FT_EVENT_BY_CHILD = 8,     /* of a process that a rank started */
    FT_EVENT_SHARED = 16,      /* other ranks write the file too, through MPI-IO */
    FT_EVENT_OF_FOLDER = 32,   /* what is renamed is a folder */
    FT_EVENT_SWAPPED = 64,     /* a rename exchanges the two names */
    FT_EVENT_REWOUND = 128,    /* the act began with a return to the start of an open file */
    FT_EVENT_CUT_SHORT = 256,  /* a write failed, or an exception or a failing exit closed it */
    FT_EVENT_STAYS_OPEN = 512, /* the act has ended, but not with a close */
    FT_EVENT_REWROTE = 1024,   /* it replaced at least half of the old bytes */
    FT_EVENT_ON_FAST_PATH = 2048,
    FT_EVENT_MOVES_OLD = 4096,  /* what is renamed was last written before the job began */
    FT_EVENT_DATABASE = 8192,   /* the file has a journal of its own */
    FT_EVENT_HOLLOW = 16384,    /* it was closed mostly unwritten, and may yet be filled */
    FT_EVENT_UNDER_WAY = 32768, /* the flush is not a whole act, and an end follows */
};

#define FT_EVENT_MARK 0xf7

/* It is followed by a path and a NUL, and then by a second path and a NUL. That one is empty except
 * in a rename, where it is the old name. */
struct ft_file_event {
    uint8_t mark, kind;
    uint16_t size; /* with the paths */
    uint16_t flags;
    uint16_t tree_offset; /* as in a record */
    int32_t rank;
    uint32_t ordinal; /* how many acts the process has begun on names like this one */
    uint64_t id;
    int64_t time;         /* since the ranks left MPI_Init, by the host's steady clock */
    uint64_t collectives; /* that the rank had begun with all the others */
    uint64_t bytes;
    int64_t modified;
};

/* The guardian shortens the log long before this. Past it, events are lost. */
#define FT_FILE_LOG_LIMIT (256 * FT_MEBIBYTE)

/* Tells a rank's children their rank, a colon, and a path that leads to struct ft_disks. */
#define FT_FILE_LOG_VARIABLE "FTSHIM_FILE_LOG"

#define FT_MOST_KEEPS 24

/* A folder for kept versions. It is made when it is first needed. */
struct ft_keep {
    char path[PATH_MAX], parent[PATH_MAX];
    uint64_t device;
    _Atomic int64_t allowance; /* the bytes that it may yet take; the guardian works that out */
    _Atomic bool is_used;
};

/* What a host's processes share in order to log and keep. The guardian fills it in. */
struct ft_host_files {
    char log[128];                /* its path; empty if the host has none */
    char fast_path[2 * PATH_MAX]; /* its directories, each ending in a NUL, and then another NUL */
    char work_dir[PATH_MAX];
    char exclude[PATH_MAX];
    int64_t started;        /* the job, by the wall clock */
    _Atomic int64_t origin; /* of the events' times, by ft_now; 0 until a rank has left MPI_Init */
    _Atomic uint64_t last_id;
    _Atomic uint64_t events;      /* that have been logged */
    _Atomic uint64_t completions; /* the acts that have ended */
    _Atomic uint32_t log_number;  /* rises when the guardian has put a new log in place */
    _Atomic uint32_t bell;        /* wakes the guardian's keeper */
    _Atomic bool has_gap;
    struct {
        _Atomic uint64_t bytes; /* that it may have in the work directory, and would give up */
        _Atomic bool must_go;   /* the program has found that full */
        _Atomic uint32_t bell;
    } mirror;
    bool spans_hosts;
    int keep_count;
    struct ft_keep keeps[FT_MOST_KEEPS]; /* the least in the program's way first */
};
