/* Which commit a parallel file's strands can give. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "store/weave_parts.h"

#define EACH_HEADER(header, weave)                                                                 \
    for (size_t index = 0; index < (weave)->strands.count; index++)                                \
        for (const struct ft_strand_header *header = &(weave)->strands.members[index].header;      \
             header; header = NULL)

static void describe(const struct ft_weave *weave, struct ft_segment_header *result)
{
    *result = (struct ft_segment_header){.epoch = weave->epoch, .size = FT_SIZE_UNKNOWN};
    EACH_HEADER (header, weave) {
        if (header->commit.number > result->commit.number) {
            result->commit = header->commit;
            result->fault = FT_FAULT_NONE;
        }
        if (header->commit.number == result->commit.number && header->fault &&
            ft_fault_cure(result->fault) == FT_CURE_COMMIT)
            result->fault = header->fault;
        result->touched = (int64_t)ft_max(result->touched, header->touched);
        result->writing |= header->writing;
        result->stored.format = header->stored.format;
    }
    if (!weave->strands.whole)
        result->fault = FT_FAULT_STRAND_MISSING;
}

static void load_last(struct ft_weave *weave, uint64_t number)
{
    struct ft_error ignored;
    int fd = -1;

    if (ft_strand_path(weave->last_path, weave->directory, weave->epoch, FT_STRAND_LAST,
                       &ignored) == 0)
        fd = ft_strand_open(weave->last_path, &weave->last, &ignored);
    if (fd < 0 || weave->last.epoch != weave->epoch || weave->last.first != number ||
        weave->last.fault || !(weave->last.commit.flags & FT_COMMIT_FINAL))
        weave->last.epoch = 0;
    ft_io_close(&fd);
}

static uint64_t fenced_at(const struct ft_weave *weave)
{
    char path[PATH_MAX];
    struct ft_error ignored;

    if (ft_strand_path(path, weave->directory, weave->epoch, FT_STRAND_FENCE, &ignored) < 0)
        return UINT64_MAX;
    return (uint64_t)ft_io_read_number(path, "");
}

/* The rank that made the last flush has done nothing since. */
static bool is_current(const struct ft_weave *weave)
{
    const struct ft_strand_header *maker = &weave->strands.members[0].header;

    return (maker->flags & FT_STRAND_STOPPED) && maker->tally.changes == weave->last.tally.changes;
}

/* Its metadata is right, but nothing in the file would show a rank's missing part of a write, nor
 * one that went to space which the flush takes to be still in use. */
static bool fits_all(const struct ft_weave *weave)
{
    const struct ft_tally *flushed = &weave->last.tally;

    EACH_HEADER (header, weave)
        if (!(header->flags & FT_STRAND_STOPPED) || (header->flags & FT_STRAND_MIDWAY) ||
            header->tally.collective_writes != flushed->collective_writes ||
            header->tally.rounds > flushed->rounds || header->tally.frees > flushed->frees)
            return false;
    return true;
}

/* With no commit to lose, a last flush that is not proved still makes the file readable. */
static void consider_last(struct ft_weave *weave, uint64_t before, struct ft_segment_header *header)
{
    uint64_t number = weave->last.commit.number;
    bool fits;

    if (!weave->last.epoch || number >= before || number > fenced_at(weave) ||
        ft_fault_cure(header->fault) != FT_CURE_COMMIT || !is_current(weave))
        return;
    fits = fits_all(weave);
    if (fits || header->fault == FT_FAULT_UNCOMMITTED) {
        header->commit = weave->last.commit;
        header->fault = fits ? FT_FAULT_NONE : FT_FAULT_UNEVEN;
        weave->is_last = true;
    }
}

/* A race between hosts must be known before any byte is used. */
static int try_all(struct ft_weave *weave, struct ft_error *error)
{
    struct ft_blockset blocks = {0};
    struct ft_range run = {0};
    char *buffer = malloc(FT_MEBIBYTE);
    int result = buffer && ft_weave_blocks(weave, &blocks) == 0
                     ? 0
                     : ft_error_set(error, ENOMEM, "cannot load %s", weave->directory);

    weave->settled = true;
    while (result >= 0 && ft_blockset_next(&blocks, FT_MEBIBYTE, &run))
        result = ft_weave_lay(weave, buffer, run, &(uint64_t){0}, error);
    weave->settled = false;
    ft_blockset_free(&blocks);
    free(buffer);
    return result < 0 ? -1 : 0;
}

static int load_entries(struct ft_weave *weave, struct ft_error *error)
{
    size_t count = weave->strands.count;

    weave->sources = calloc(count + 1, sizeof *weave->sources);
    if (!weave->sources)
        return ft_error_set(error, ENOMEM, "cannot load %s", weave->directory);
    for (size_t i = 0; i < count; i++)
        weave->sources[i].path = weave->strands.members[i].path;
    weave->sources[count].path = weave->last.epoch ? weave->last_path : NULL;
    if (ft_weave_catch_up(weave, error) < 0)
        return -1;
    return !weave->is_last && count && (weave->strands.members[0].header.flags & FT_STRAND_SPANS)
               ? try_all(weave, error)
               : 0;
}

int ft_weave_open(struct ft_weave **opened, const char *directory, uint64_t before,
                  struct ft_segment_header *header, struct ft_error *error)
{
    struct ft_weave *weave = calloc(1, sizeof *weave);
    int result = 0;

    *opened = NULL;
    if (!weave)
        return ft_error_set(error, ENOMEM, "cannot load %s", directory);
    snprintf(weave->directory, sizeof weave->directory, "%s", directory);
    weave->epoch = header->epoch;
    weave->strands = ft_strands_load(directory, weave->epoch);
    describe(weave, header);
    load_last(weave, header->commit.number);
    if (weave->strands.whole)
        consider_last(weave, before, header);
    weave->number = header->changes_since = header->commit.number;
    if (weave->number >= before)
        result = ft_error_set(error, ENODATA, "%s has no older commit", directory);
    else if (!header->fault || weave->is_last)
        result = load_entries(weave, error);
    if (result < 0 && error->code == FT_WEAVE_RACE) {
        header->fault = FT_FAULT_RACE;
        result = 0;
    }
    if (result == 0 && (!header->fault || weave->is_last || header->fault == FT_FAULT_RECREATED))
        *opened = weave;
    else
        ft_weave_close(weave);
    return result;
}

void ft_weave_close(struct ft_weave *weave)
{
    if (!weave)
        return;
    ft_strands_free(&weave->strands);
    free(weave->sources);
    free(weave->entries);
    free(weave);
}

void ft_weave_settle(struct ft_weave *weave)
{
    weave->settled = true;
}

bool ft_weave_is_unmet(const struct ft_weave *weave)
{
    uint64_t most = 0;
    bool unmet = false;

    EACH_HEADER (header, weave)
        most = ft_max(most, header->gatherings);
    /* One that is behind was stopped in a gathering that all had come to. */
    EACH_HEADER (header, weave)
        unmet |= (header->flags & FT_STRAND_UNMET) && header->gatherings == most;
    return unmet && weave->is_last && weave->strands.count > 1;
}

int ft_weave_fence(const struct ft_weave *weave, struct ft_error *error)
{
    char path[PATH_MAX];
    char text[32];
    int length = snprintf(text, sizeof text, "%lu\n", weave->number);
    int fd;

    if (ft_strand_path(path, weave->directory, weave->epoch, FT_STRAND_FENCE, error) < 0 ||
        (fd = ft_io_replace(path, text, length, 0600, true, error)) < 0)
        return -1;
    ft_io_close(&fd);
    return 0;
}
