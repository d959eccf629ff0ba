/* STEM.record: which file a journal belongs to. Its writer holds a lock on it. */
#pragma once

#include <sys/stat.h>

#include "common/host.h"
#include "store/formats/table.h"
#include "store/segment.h"

#define FT_RECORD_PATH_SIZE 3840

/* The values are stored. Older store formats used 256, 8192 and 65536 for what is now the kind. */
enum ft_record_flag {
    /* Where it is. */
    FT_RECORD_IN_PLACE = 1, /* not on the fast path */
    FT_RECORD_MIRROR = 2,   /* the file is STEM.data, and the journal is durable */
    FT_RECORD_SPANS = 2048, /* its ranks are on several hosts; it is durable, in the run's folder */

    /* How it is written. */
    FT_RECORD_UNCONFIRMED = 4, /* its opener was unseen, so it may not be of its kind at all */
    FT_RECORD_MAYBE_PART = 64, /* the program spreads one file over several */
    FT_RECORD_UNSEEN_FLUSHES = 4096, /* its library is linked into the program */
    FT_RECORD_SELF_SYNCING =
        16384, /* each call flushes it, so only a last flush or a close is kept */
    FT_RECORD_NO_PREVIOUS =
        32768, /* it is being written anew, and the version before is not kept */

    /* What kept it from being flushed periodically. */
    FT_RECORD_UNFLUSHED_THREADS = 8,
    FT_RECORD_UNFLUSHED_PAGE_BUFFER = 16,
    FT_RECORD_UNFLUSHED_SWMR = 32,
    FT_RECORD_UNFLUSHED_CHILD = 128,
    FT_RECORD_UNFLUSHED_APART = 512,
    FT_RECORD_UNFLUSHED_ROOM = 1024,

    /* What its last flush may lack. */
    FT_RECORD_BUFFERED_ROWS = 131072,        /* PyTables' */
    FT_RECORD_BUFFERED_DEFINITIONS = 262144, /* netCDF-4's */
};

struct ft_record {
    struct ft_stored stored;
    uint64_t identity; /* stays with the file when it is renamed or reopened */
    uint64_t inode;
    uint32_t flags;
    int32_t rank;
    uint32_t library_version; /* the writer's: 1000 * major + minor, or 0 if unknown */
    uint16_t mode;
    uint16_t kind;        /* an enum ft_kind */
    uint32_t name_offset; /* where in `path` its name in the work directory begins */
    uint32_t tree_offset; /* and where a second name, with its folders, does; 0 for none */
    char boot[FT_BOOT_SIZE];
    char host[FT_HOST_SIZE];
    char path[FT_RECORD_PATH_SIZE];
};

static inline bool ft_record_has_structure(const struct ft_record *record)
{
    return ft_format_of_kind(record->kind)->inspect != NULL;
}

/* The stem that the file with this STATUS has in the state directory STATE. */
int ft_record_stem(char *stem, const char *state, const struct stat *status,
                   struct ft_error *error);

/* These two return a descriptor. ERROR's code is ENOENT if there is no such record. */
int ft_record_open(const char *stem, int flags, struct ft_record *record, struct ft_error *error);
int ft_record_create(const char *stem, struct ft_record *record, struct ft_error *error);

int ft_record_load(const char *stem, struct ft_record *record, struct ft_error *error);
int ft_record_write(int fd, struct ft_record *record);

/* Becomes the file's one writer, until FD is closed. False if there is one already. */
bool ft_record_claim(int fd);

/* Whether that means anything: Lustre may be mounted without locks. */
bool ft_record_can_claim(int fd);

/* Only its writer can fault a journal. Others who write the file leave a mark instead: FAULT is
 * FT_FAULT_SHARED for another rank, and FT_FAULT_FOREIGN for any other process. */
void ft_record_mark(const char *stem, enum ft_fault fault);
void ft_record_unmark(const char *stem, enum ft_fault fault);
enum ft_fault ft_record_marked(const char *stem);

/* While a file is being written anew, the version before is kept whole under this PATH. */
int ft_record_previous(char *path, const char *stem, struct ft_error *error);

/* Deletes the record and everything else with its stem. */
void ft_record_remove(const char *stem);

/* Calls VISIT with the stem of each record in DIRECTORY. */
void ft_record_each(const char *directory, void (*visit)(const char *stem, void *context),
                    void *context);
