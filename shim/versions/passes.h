/* Dividing the writes through one descriptor into acts, and keeping the bytes that they replace. A
 * file that stays open begins another act whenever the program goes back to write it from the
 * start. One thread at a time may use a struct ft_passes. These functions may change errno. */
#pragma once

#include "shim/versions/keeping.h"
#include "shim/versions/stretch.h"

struct ft_passes {
    /* The caller sets these, and the act if the opening has begun one: */
    int fd;
    uint64_t inode;
    bool appends;

    bool is_gone; /* the descriptor was closed unseen, or its file is not one of the results */
    bool has_failed, has_made_pass;
    struct ft_stretch act;
    /* Of that act: */
    uint64_t bytes_seen;
    bool has_written, has_overwritten, has_reached_end;
    uint64_t first_offset;
    int64_t last_write;
    uint64_t at_risk;      /* only bytes below this can need keeping */
    uint64_t replaced;     /* how many of the old ones have been */
    struct ft_range saved; /* the last stretch that went into the undo file */
    struct ft_undo_file undo;
};

void ft_passes_before_write(struct ft_passes *passes, struct ft_range range);
void ft_passes_before_truncate(struct ft_passes *passes, uint64_t length);

/* Whether a file that stays open has been overwritten once more to its very end. It is then whole
 * again, and the caller ends the pass. */
bool ft_passes_is_complete(const struct ft_passes *passes);
void ft_passes_end(struct ft_passes *passes);

/* The flags that say how the act has gone, for the event that ends it. */
uint16_t ft_passes_outcome(const struct ft_passes *passes);
