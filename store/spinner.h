/* Writing a strand. A rank saves the bytes that a write will change, secures them, and then writes.
 * One thread of a process at a time may do that. A failure leaves the strand with a fault. */
#pragma once

#include "store/strand.h"

struct ft_spinner {
    int fd, data_fd; /* borrowed */
    uint64_t limit;
    bool (*may_grow)(struct ft_spinner *spinner, uint64_t more); /* or NULL */
    struct ft_strand_header header;

    /* The rest starts zeroed. */
    uint64_t kept;      /* only bytes below this can need saving */
    uint64_t allocated; /* how long the strand's file is */
    /* Hashes of what has been saved since the commit. Saving it again would do no harm, so the
     * table may be too small for all. */
    uint64_t *seen;
    size_t seen_count, seen_size;
};

/* Empties the strand, and gives it the header. */
int ft_spinner_begin(struct ft_spinner *spinner);
int ft_spinner_write_header(struct ft_spinner *spinner);

/* REPLACEMENT is NULL, or what will be written to the one cell. Bytes that stay need no entry. */
void ft_spinner_save(struct ft_spinner *spinner, struct ft_cells cells, uint64_t turn,
                     const void *replacement);

/* For a last flush: adds BYTES as the new ones at OFFSET. Later ones win. */
void ft_spinner_add_new(struct ft_spinner *spinner, uint64_t offset, const void *bytes,
                        uint64_t length);

/* Fails if the strand has a fault. */
int ft_spinner_secure(struct ft_spinner *spinner);

/* Call once every rank has reached COMMIT. If an older one is PINNED, its entries stay. */
void ft_spinner_commit(struct ft_spinner *spinner, struct ft_commit commit, bool pinned);

/* Gives up the commit, and the disk space; or only the space that no entry takes. */
void ft_spinner_drop(struct ft_spinner *spinner, enum ft_fault fault);
void ft_spinner_trim(struct ft_spinner *spinner);

/* Leaves the strand empty and not in use. */
void ft_spinner_end(struct ft_spinner *spinner);
