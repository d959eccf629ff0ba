/* The stored form of a journal. docs/ftshim-store.5 gives the layout.
 *
 * A journal is up to FT_SEGMENTS files, STEM.undo0 and so on. Each segment names one commit.
 * invariants.h has the rules. */
#pragma once

#include <string.h>

#include "store/blockset.h"
#include "store/stored.h"

#define FT_SEGMENTS 4
#define FT_UNDO_LONGEST (64 * FT_BLOCK)
#define FT_SIZE_UNKNOWN UINT64_MAX

enum ft_author { FT_AUTHOR_PROGRAM = 0, FT_AUTHOR_FTSHIM = 1 };

enum ft_commit_flag {
    FT_COMMIT_CLOSED = 1,    /* the program has closed the file */
    FT_COMMIT_FINAL = 2,     /* the writer is stopped, and HDF5 holds nothing more */
    FT_COMMIT_UNCHANGED = 4, /* and the last flush found nothing to add to the commit */
};

/* Why a segment proves nothing. The values are stored. */
enum ft_fault {
    FT_FAULT_NONE = 0,
    FT_FAULT_UNCOMMITTED = 1,
    FT_FAULT_LIMIT = 2,
    FT_FAULT_JOURNAL_IO = 3,
    FT_FAULT_RETIRED = 4,
    FT_FAULT_UNSEEN_DRIVER = 5,
    FT_FAULT_UNSEEN_LIBRARY = 6,
    FT_FAULT_MPI_IO = 7,
    FT_FAULT_DESCRIPTORS = 8,
    FT_FAULT_WRITE_FAILED = 9,
    FT_FAULT_SHARED = 10,
    FT_FAULT_BUDGET = 11,
    FT_FAULT_FOREIGN = 12,
    FT_FAULT_SHARDS = 13, /* it is a parallel file, and its shards have the commit */
    FT_FAULT_SHARD_MISSING = 14,
    FT_FAULT_DATATYPE = 15,
    FT_FAULT_APART = 16,
    FT_FAULT_RACE = 17,
    FT_FAULT_UNEVEN = 18,
    FT_FAULT_UNSEEN_CALL = 19,
    FT_FAULT_SPREAD = 20,
    FT_FAULT_UNSEEN_FLUSHES = 21,
    FT_FAULT_RECREATED = 22, /* the commit is STEM.previous, for as long as that is there */
    FT_FAULT_DELETED = 23,
};

/* What makes a journal good again after a fault. */
enum ft_cure { FT_CURE_COMMIT, FT_CURE_CLOSE, FT_CURE_NONE };

struct ft_commit {
    uint64_t number;
    uint64_t length;
    int64_t time;
    uint32_t author;
    uint32_t flags;
};

struct ft_segment_header {
    struct ft_stored stored;
    uint64_t epoch; /* names one unbroken series of commits */
    struct ft_commit commit;
    uint64_t end;           /* of the last whole entry */
    uint64_t changes_since; /* the change map holds every change made after this commit */
    int64_t touched;        /* no write of the owner's is later; 0 if that is not recorded */
    uint64_t size;          /* of the file, at that time */
    uint32_t writing;       /* a write began then, and was not seen to end */
    uint32_t fault;
};

/* Followed by the old bytes, unless they are zeros, as those of a hole are. */
struct ft_undo {
    uint64_t checksum; /* of the rest of this struct and the bytes */
    uint64_t offset;
    uint32_t length;
    uint32_t is_zeros;
};

static inline uint64_t ft_undo_stored(const struct ft_undo *undo)
{
    return undo->is_zeros ? 0 : undo->length;
}

/* In an index, in place of where an entry's bytes are. */
#define FT_POSITION_OF_ZEROS 0

static inline bool ft_are_zeros(const char *bytes, size_t length)
{
    return length && !bytes[0] && memcmp(bytes, bytes + 1, length - 1) == 0;
}

const char *ft_fault_explain(enum ft_fault fault);
enum ft_cure ft_fault_cure(enum ft_fault fault);

int ft_segment_path(char *path, const char *stem, int index, struct ft_error *error);

/* Returns a descriptor. ERROR's code is ENOENT if there is no such segment. */
int ft_segment_open(const char *path, int flags, struct ft_segment_header *header,
                    struct ft_error *error);
int ft_segment_read(int fd, const char *path, struct ft_segment_header *header,
                    struct ft_error *error);
void ft_segment_seal(struct ft_segment_header *header);

/* The header and index of the segment with the highest commit number below BEFORE. */
int ft_segment_find(const char *stem, uint64_t before, struct ft_segment_header *header,
                    struct ft_error *error);

/* Of the entry at ENTRY, which need not be aligned, and has LENGTH old bytes. */
uint64_t ft_undo_checksum(const struct ft_segment_header *header, const void *entry,
                          uint64_t length);

/* Reads the entry at POSITION. If CHECKED, UNDO has room for the bytes, which are read too. */
int ft_undo_read(int fd, const char *path, const struct ft_segment_header *header,
                 uint64_t position, struct ft_undo *undo, bool checked, struct ft_error *error);

/* Whether someone else has written FD's file since HEADER last recorded its owner's doing so. */
bool ft_segment_file_changed(const struct ft_segment_header *header, int fd);
