/* One round of ftshim's flushes through one library. A format's `flush` goes through the library's
 * open files, and uses these calls to learn which are wanted and to commit them. They take the lock
 * of shim/files/file.h themselves. A library is never called with that held, since a thread in it
 * may be waiting for the lock. */
#pragma once

#include "shim/files/file.h"
#include "shim/formats/library.h"

/* For `before`: every file, or those that are `requested`. */
#define FT_FLUSH_ALL INT64_MAX
#define FT_FLUSH_REQUESTED INT64_C(-1)

struct ft_flushing {
    struct ft_library *library;
    int64_t before;  /* it wants the files that were last flushed before this time */
    uint32_t spared; /* record flags that exempt a file */
    uint32_t flags;  /* of the commits */
    bool healthy;    /* the job is, or may go on */
};

bool ft_flushing_wants_any(const struct ft_flushing *flushing);

/* Whether FD's file is wanted. The second call is for when the HAZARDS of flushing it are known, as
 * record flags. If it says yes, the file must be flushed now, and is not offered again. */
bool ft_flushing_wants(const struct ft_flushing *flushing, int fd);
bool ft_flushing_take(const struct ft_flushing *flushing, int fd, uint32_t hazards);

/* Commits FD's file, unless another thread has written it since ft_files_writes was WRITES_BEFORE.
 * It serves for the program's own flushes too. */
void ft_flushing_commit(int fd, uint64_t writes_before, enum ft_author author, uint32_t flags);

/* Ends the round. The files that it wanted count as flushed at TIME. */
void ft_flushing_end(const struct ft_flushing *flushing, int64_t time);

/* The descriptor of the only file that LIBRARY has open as NAME, or -1. With ONLY_ONCE, it must not
 * have opened that file twice either. */
int ft_flushing_find(const struct ft_library *library, const char *name, bool only_once);
