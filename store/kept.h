/* Kept versions: the bytes that an act of common/file_log.h took away, in a file that is named for
 * the act. All of it is safe in a signal handler. Failure is -1 or false, with errno. */
#pragma once

#include <sys/stat.h>

#include "common/file_log.h"
#include "store/blockset.h"

enum ft_kept_form {
    FT_KEPT_BEFORE,  /* the whole file as it was before the act */
    FT_KEPT_UNDO,    /* the ranges that the act overwrote or cut off */
    FT_KEPT_SEGMENT, /* the same, as a segment of the file's journal */
    FT_KEPT_AFTER,   /* the whole file as the act left it; only a rescue makes these */
    FT_KEPT_FORMS
};

#define FT_KEPT_NAME_SIZE 32

/* Returns NAME. */
char *ft_kept_name(char name[FT_KEPT_NAME_SIZE], uint64_t id, enum ft_kept_form form);

/* About how much a copy of the file takes, whose holes are left out. */
static inline uint64_t ft_kept_space(const struct stat *status)
{
    return ft_min(status->st_size, (uint64_t)status->st_blocks * 512 + FT_MEBIBYTE);
}

/* Opens KEEP's folder, and makes it first if need be. It must be this user's alone. */
int ft_kept_open_folder(struct ft_keep *keep);

/* Takes BYTES out of the allowance of KEEP, whose folder is open as FOLDER, if they fit there. */
bool ft_kept_reserve(struct ft_keep *keep, int folder, uint64_t bytes);

/* Copies RANGE of FROM to offset AT of TO. It leaves holes out, and clones where the disk can. */
int ft_kept_copy(int from, struct ft_range range, int to, uint64_t at);

/* Copies the file FROM, which has this STATUS, into FOLDER. It has its NAME only once it is whole.
 */
bool ft_kept_store(int folder, const char *name, int from, const struct stat *status);

/* An undo file is a series of these, each in a block of its own and followed by its bytes, up to
 * the next block. One whose length is 0 ends it. */
struct ft_kept_range {
    uint64_t offset, length;
};

/* Adds RANGE of FROM to the undo file TO, whose length is *END. Holes are left out only if it
 * MAY_SEEK in FROM. */
int ft_kept_add_range(int from, bool may_seek, struct ft_range range, int to, uint64_t *end);

/* Empties the keeps on DEVICE. A version moves to another disk if one has room, and is otherwise
 * lost. Returns whether there was any. */
bool ft_kept_give_way(struct ft_host_files *files, uint64_t device);
