/* Following the program's descriptors of files that have no journal, in any format. An act begins
 * when such a file is made, emptied or first written, and ends when it is closed. passes.h has
 * what happens in between. */
#pragma once

#include "shim/versions/stretch.h"

/* The flags of open, or for a stream those that its mode stands for. */
struct ft_open_call {
    int directory;
    const char *name;
    int flags;
    bool is_stream; /* libc makes its writes, so most are unseen */

    bool is_followed;
    struct ft_stretch act;
};

/* Call around the opening. FD is its result. */
void ft_writes_before_open(struct ft_open_call *call);
void ft_writes_after_open(struct ft_open_call *call, int fd);

/* Call around a truncation by name. */
void ft_writes_before_cut(struct ft_open_call *call, uint64_t length);
void ft_writes_after_cut(struct ft_open_call *call, bool has_failed);

/* For a file that libc has just made under a name of its own choosing. */
void ft_writes_created(int fd);

#define FT_MOST_FOLLOWED 65536

extern FT_HIDDEN struct ft_writes {
    bool has_sought_streams;
    _Atomic uint64_t followed[FT_MOST_FOLLOWED / 64]; /* one bit for each descriptor */
} ft_writes;

/* The rest of this header is only for the descriptors that are followed. */

static inline bool ft_writes_follows(int fd)
{
    return (unsigned)fd < FT_MOST_FOLLOWED &&
           atomic_load_explicit(&ft_writes.followed[fd / 64], memory_order_relaxed) >> fd % 64 & 1;
}

/* Call before a write. An OFFSET of -1 is the descriptor's position. */
void ft_writes_before_write(int fd, int64_t offset, uint64_t length);
void ft_writes_after_write(int fd, bool has_failed);
void ft_writes_before_truncate(int fd, uint64_t length);

/* Call when the program has set the position. From then on, the writes to a stream matter too. */
void ft_writes_note_seek(int fd);

bool ft_writes_has_sought(int fd);

/* Call when FD has been duplicated, and so can be written under another number. */
void ft_writes_note_duplicate(int fd);

/* Call around a close. A stream has been flushed by then. HAS_FAILED says that bytes were lost. */
struct ft_close_call {
    struct ft_stretch act;
    struct stat status;
    uint16_t flags;
};
void ft_writes_before_close(struct ft_close_call *call, int fd);
void ft_writes_after_close(struct ft_close_call *call, bool has_failed);

/* Whether this process is writing the file with this STATUS. */
bool ft_writes_has_open(const struct stat *status);

/* For a child that exits with status 0: its open files are as it means them to be. */
void ft_writes_end_all(void);
