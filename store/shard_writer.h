/* Writing a shard. A rank saves the bytes that a write will change, secures them, and then writes.
 * One thread of a process at a time may do that. A failure leaves the shard with a fault. */
#pragma once

#include "store/shard.h"

struct ft_shard_writer {
    int fd, data_fd; /* borrowed */
    uint64_t limit;
    bool (*may_grow)(struct ft_shard_writer *shard, uint64_t more); /* or NULL */
    struct ft_shard_header header;

    /* The rest starts zeroed. */
    uint64_t kept;      /* only bytes below this can need saving */
    uint64_t allocated; /* how long the shard's file is */
    /* Hashes of what has been saved since the commit. Saving it again would do no harm, so the
     * table may be too small for all. */
    uint64_t *seen;
    size_t seen_count, seen_size;
};

/* Empties the shard, and gives it the header. */
int ft_shard_begin(struct ft_shard_writer *shard);
int ft_shard_write_header(struct ft_shard_writer *shard);

/* REPLACEMENT is NULL, or what will be written to the one cell. Bytes that stay need no entry. */
void ft_shard_save(struct ft_shard_writer *shard, struct ft_cells cells, uint64_t logical_time,
                   const void *replacement);

/* For a last flush: adds BYTES as the new ones at OFFSET. Later ones win. */
void ft_shard_add_new(struct ft_shard_writer *shard, uint64_t offset, const void *bytes,
                      uint64_t length);

/* Fails if the shard has a fault. */
int ft_shard_secure(struct ft_shard_writer *shard);

/* Call once every rank has reached COMMIT. If an older one is PINNED, its entries stay. */
void ft_shard_commit(struct ft_shard_writer *shard, struct ft_commit commit, bool pinned);

/* Gives up the commit, and the disk space; or only the space that no entry takes. */
void ft_shard_drop(struct ft_shard_writer *shard, enum ft_fault fault);
void ft_shard_trim(struct ft_shard_writer *shard);

/* Leaves the shard empty and not in use. */
void ft_shard_end(struct ft_shard_writer *shard);
