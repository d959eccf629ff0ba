/* HDF5 files, which include those of netCDF-4. Serial and parallel ones have the same bytes. */
#include <string.h>

#include "store/formats/free_space.h"
#include "store/formats/superblock.h"

static int recognise(struct ft_bytes file)
{
    struct ft_superblock superblock;

    return ft_superblock_find(file, &superblock);
}

static int correct(struct ft_bytes file, bool needs_repair, struct ft_corrections *corrections)
{
    struct ft_superblock superblock;
    int found = ft_superblock_find(file, &superblock);

    if (found <= 0)
        return found;
    corrections->mark_offset = corrections->unmark.offset = superblock.offset;
    corrections->mark_length = FT_SUPERBLOCK_START;
    corrections->is_refused = superblock.left_open;
    corrections->unmark.length = superblock.cleared_length;
    memcpy(corrections->unmark.bytes, superblock.cleared, superblock.cleared_length);
    return needs_repair ? ft_free_space_forget(file, &superblock, &corrections->repair) : 0;
}

static struct ft_inspection inspect(struct ft_bytes file)
{
    struct ft_superblock superblock;

    if (ft_superblock_find(file, &superblock) <= 0)
        return (struct ft_inspection){FT_FLAW_CORRUPT, "its superblock cannot be read"};
    if (superblock.version > 3)
        return (struct ft_inspection){FT_FLAW_TOO_NEW, "its superblock is of an unknown version"};
    if (superblock.complete && !superblock.intact)
        return (struct ft_inspection){FT_FLAW_CORRUPT, "its superblock's checksum is wrong"};
    if (!superblock.complete || superblock.end > file.length)
        return (struct ft_inspection){FT_FLAW_TRUNCATED, "it is shorter than its superblock says"};
    return (struct ft_inspection){FT_FLAW_NONE, ""};
}

const struct ft_format ft_format_hdf5 = {
    .kind = FT_KIND_HDF5,
    .recognise = recognise,
    .correct = correct,
    .inspect = inspect,
    .signature = FT_HDF5_SIGNATURE,
    .signature_length = FT_HDF5_SIGNATURE_LENGTH,
    .has_objects = true,
    .has_libraries_above = true,
};

/* Parallel HDF5 writes the superblock only when it flushes. Until then the start of the file is a
 * hole, so the file has no signature. */
const struct ft_format ft_format_parallel_hdf5 = {
    .kind = FT_KIND_PARALLEL_HDF5,
    .recognise = recognise,
    .correct = correct,
    .inspect = inspect,
    .has_objects = true,
    .has_libraries_above = true,
    .may_begin_with_hole = true,
};
