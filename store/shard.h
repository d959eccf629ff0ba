/* The journal of a parallel file, which several ranks write, is one shard for each of them.
 * docs/ftshim-store.5 gives the layout, and invariants.h the rules. This is the stored form.
 *
 * A shard is RANK-N.strand, beside the file's record. It is used again for later files. A last
 * flush is a shard too, EPOCH.last: it has the bytes that the flush would have written. */
#pragma once

#include "common/host.h"
#include "store/segment.h"

enum ft_shard_flag {
    FT_SHARD_SPANS = 1,     /* the ranks are on several hosts, so it is kept durable */
    FT_SHARD_UNORDERED = 2, /* the ranks may have counted logical time differently */
    FT_SHARD_STOPPED = 4,   /* the rank begins no write, and its counts are up to date */
    FT_SHARD_ENDING = 8,    /* and it never will */
    FT_SHARD_MIDWAY = 16,   /* it stopped with a write of HDF5's half done */
    FT_SHARD_UNMET = 32,    /* it has written alone since its last gathering */
    FT_SHARD_LEAVING = 64,  /* it has begun to exit or to finalize with the file open */
};

/* How far a rank has got. These show whether a last flush fits what the others have written. */
struct ft_shard_counts {
    uint64_t changes; /* its writes, and its calls that change metadata */
    uint64_t collective_writes;
    uint64_t rounds; /* HDF5's collectives that it has finished */
    uint64_t frees;  /* calls that give file space back, up to its last write */
};

struct ft_shard_header {
    struct ft_stored stored;
    uint64_t epoch; /* the record's identity; 0 in a shard that is not in use */
    struct ft_commit commit;
    uint64_t first;  /* the oldest commit that it has entries for */
    uint64_t end;    /* of the last entry */
    uint64_t secure; /* a bad entry from here on is a torn tail */
    int64_t touched; /* as in a segment */
    union {
        uint64_t gatherings; /* calls that it has finished, and that all members had come to */
        uint64_t size;       /* in a last flush, how long the file really was */
    };
    struct ft_shard_counts counts;
    uint32_t writing, fault, flags;
    int32_t member, members; /* in the file's communicator */
    int32_t rank;
    char host[FT_HOST_SIZE];
};

/* COUNT stretches of the file, each STRIDE after the one before. */
struct ft_cells {
    uint64_t offset, length, stride, count;
};

static inline uint64_t ft_cells_span(struct ft_cells cells)
{
    return (cells.count - 1) * cells.stride + cells.length;
}

static inline uint64_t ft_cells_stored(struct ft_cells cells)
{
    return cells.stride ? cells.length * cells.count : 0;
}

#define FT_LOGICAL_TIME_LAST UINT64_MAX

/* Followed by the cells' bytes. They span at most FT_UNDO_LONGEST. One cell with a stride of 0 is
 * of zeros, which are left out. */
struct ft_shard_entry {
    uint64_t checksum; /* of the rest of this struct and the bytes */
    uint64_t commit;
    uint64_t logical_time; /* the calls before it at which all the file's ranks met */
    int64_t time;          /* by the host's steady clock, after the bytes were read */
    struct ft_cells cells;
};

void ft_shard_seal(struct ft_shard_header *header);
uint64_t ft_shard_checksum(const struct ft_shard_header *header,
                           const struct ft_shard_entry *entry);

/* Returns a descriptor. */
int ft_shard_open(const char *path, struct ft_shard_header *header, struct ft_error *error);

/* Reads and checks the entry at POSITION, for whose bytes ENTRY has room. */
int ft_shard_read_entry(int fd, const char *path, const struct ft_shard_header *header,
                        uint64_t position, struct ft_shard_entry *entry, struct ft_error *error);

/* The path of the file in DIRECTORY that EPOCH has with this SUFFIX. */
#define FT_SHARD_LAST "last"
#define FT_SHARD_OLD "old"     /* becomes STEM.previous once every rank has written its part */
#define FT_SHARD_FENCE "fence" /* a rescue has changed the file, to the commit that it names */
#define FT_SHARD_FINISHED                                                                          \
    "finished" /* with a hash of a host's name for EPOCH: its ranks write no more */
int ft_shard_path(char *path, const char *directory, uint64_t epoch, const char *suffix,
                  struct ft_error *error);

struct ft_shard_member {
    char *path; /* NULL if its shard is missing or cannot be read */
    struct ft_shard_header header;
};

struct ft_shards {
    struct ft_shard_member *members; /* in the order of the file's communicator */
    size_t count;
    bool whole; /* none is missing */
};

struct ft_shards ft_shards_load(const char *directory, uint64_t epoch);
void ft_shards_free(struct ft_shards *shards);

/* Whether a process holds the shard, as far as the file system's locks tell. */
bool ft_shard_is_held(const char *path);

/* Deletes all that is in DIRECTORY for parallel files, if it has no record left. */
void ft_shards_sweep(const char *directory);
