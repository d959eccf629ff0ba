/* Which commit a parallel file's shards can give. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "store/merge_parts.h"

#define EACH_HEADER(header, merge)                                                                 \
    for (size_t index = 0; index < (merge)->shards.count; index++)                                 \
        for (const struct ft_shard_header *header = &(merge)->shards.members[index].header;        \
             header; header = NULL)

static void describe(const struct ft_merge *merge, struct ft_segment_header *result)
{
    *result = (struct ft_segment_header){.epoch = merge->epoch, .size = FT_SIZE_UNKNOWN};
    EACH_HEADER (header, merge) {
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
    if (!merge->shards.whole)
        result->fault = FT_FAULT_SHARD_MISSING;
}

static void load_last(struct ft_merge *merge, uint64_t number)
{
    struct ft_error ignored;
    int fd = -1;

    if (ft_shard_path(merge->last_path, merge->directory, merge->epoch, FT_SHARD_LAST, &ignored) ==
        0)
        fd = ft_shard_open(merge->last_path, &merge->last, &ignored);
    if (fd < 0 || merge->last.epoch != merge->epoch || merge->last.first != number ||
        merge->last.fault || !(merge->last.commit.flags & FT_COMMIT_FINAL))
        merge->last.epoch = 0;
    ft_io_close(&fd);
}

static uint64_t fenced_at(const struct ft_merge *merge)
{
    char path[PATH_MAX];
    struct ft_error ignored;

    if (ft_shard_path(path, merge->directory, merge->epoch, FT_SHARD_FENCE, &ignored) < 0)
        return UINT64_MAX;
    return (uint64_t)ft_io_read_number(path, "");
}

/* The rank that made the last flush has done nothing since. */
static bool is_current(const struct ft_merge *merge)
{
    const struct ft_shard_header *maker = &merge->shards.members[0].header;

    return (maker->flags & FT_SHARD_STOPPED) && maker->counts.changes == merge->last.counts.changes;
}

/* Its metadata is right, but nothing in the file would show a rank's missing part of a write, nor
 * one that went to space which the flush takes to be still in use. */
static bool fits_all(const struct ft_merge *merge)
{
    const struct ft_shard_counts *flushed = &merge->last.counts;

    EACH_HEADER (header, merge)
        if (!(header->flags & FT_SHARD_STOPPED) || (header->flags & FT_SHARD_MIDWAY) ||
            header->counts.collective_writes != flushed->collective_writes ||
            header->counts.rounds > flushed->rounds || header->counts.frees > flushed->frees)
            return false;
    return true;
}

/* With no commit to lose, a last flush that is not proved still makes the file readable. */
static void consider_last(struct ft_merge *merge, uint64_t before, struct ft_segment_header *header)
{
    uint64_t number = merge->last.commit.number;
    bool fits;

    if (!merge->last.epoch || number >= before || number > fenced_at(merge) ||
        ft_fault_cure(header->fault) != FT_CURE_COMMIT || !is_current(merge))
        return;
    fits = fits_all(merge);
    if (fits || header->fault == FT_FAULT_UNCOMMITTED) {
        header->commit = merge->last.commit;
        header->fault = fits ? FT_FAULT_NONE : FT_FAULT_UNEVEN;
        merge->is_last = true;
    }
}

/* A race between hosts must be known before any byte is used. */
static int try_all(struct ft_merge *merge, struct ft_error *error)
{
    struct ft_blockset blocks = {0};
    struct ft_range run = {0};
    char *buffer = malloc(FT_MEBIBYTE);
    int result = buffer && ft_merge_blocks(merge, &blocks) == 0
                     ? 0
                     : ft_error_set(error, ENOMEM, "cannot load %s", merge->directory);

    merge->settled = true;
    while (result >= 0 && ft_blockset_next(&blocks, FT_MEBIBYTE, &run))
        result = ft_merge_lay(merge, buffer, run, &(uint64_t){0}, error);
    merge->settled = false;
    ft_blockset_free(&blocks);
    free(buffer);
    return result < 0 ? -1 : 0;
}

static int load_entries(struct ft_merge *merge, struct ft_error *error)
{
    size_t count = merge->shards.count;

    merge->sources = calloc(count + 1, sizeof *merge->sources);
    if (!merge->sources)
        return ft_error_set(error, ENOMEM, "cannot load %s", merge->directory);
    for (size_t i = 0; i < count; i++)
        merge->sources[i].path = merge->shards.members[i].path;
    merge->sources[count].path = merge->last.epoch ? merge->last_path : NULL;
    if (ft_merge_catch_up(merge, error) < 0)
        return -1;
    return !merge->is_last && count && (merge->shards.members[0].header.flags & FT_SHARD_SPANS)
               ? try_all(merge, error)
               : 0;
}

int ft_merge_open(struct ft_merge **opened, const char *directory, uint64_t before,
                  struct ft_segment_header *header, struct ft_error *error)
{
    struct ft_merge *merge = calloc(1, sizeof *merge);
    int result = 0;

    *opened = NULL;
    if (!merge)
        return ft_error_set(error, ENOMEM, "cannot load %s", directory);
    snprintf(merge->directory, sizeof merge->directory, "%s", directory);
    merge->epoch = header->epoch;
    merge->shards = ft_shards_load(directory, merge->epoch);
    describe(merge, header);
    load_last(merge, header->commit.number);
    if (merge->shards.whole)
        consider_last(merge, before, header);
    merge->number = header->changes_since = header->commit.number;
    if (merge->number >= before)
        result = ft_error_set(error, ENODATA, "%s has no older commit", directory);
    else if (!header->fault || merge->is_last)
        result = load_entries(merge, error);
    if (result < 0 && error->code == FT_MERGE_RACE) {
        header->fault = FT_FAULT_RACE;
        result = 0;
    }
    if (result == 0 && (!header->fault || merge->is_last || header->fault == FT_FAULT_RECREATED))
        *opened = merge;
    else
        ft_merge_close(merge);
    return result;
}

int ft_merge_go_back(struct ft_merge *merge, uint64_t number, struct ft_error *error)
{
    free(merge->sources);
    merge->number = number;
    merge->count = 0;
    merge->is_last = merge->settled = false;
    merge->last.epoch = 0;
    return load_entries(merge, error);
}

void ft_merge_close(struct ft_merge *merge)
{
    if (!merge)
        return;
    ft_shards_free(&merge->shards);
    free(merge->sources);
    free(merge->entries);
    free(merge);
}

void ft_merge_settle(struct ft_merge *merge)
{
    merge->settled = true;
}

bool ft_merge_is_unmet(const struct ft_merge *merge)
{
    uint64_t most = 0;
    bool unmet = false;

    EACH_HEADER (header, merge)
        most = ft_max(most, header->gatherings);
    /* One that is behind was stopped in a gathering that all had come to. */
    EACH_HEADER (header, merge)
        unmet |= (header->flags & FT_SHARD_UNMET) && header->gatherings == most;
    return unmet && merge->is_last && merge->shards.count > 1;
}

int ft_merge_fence(const struct ft_merge *merge, struct ft_error *error)
{
    char path[PATH_MAX];
    char text[32];
    int length = snprintf(text, sizeof text, "%lu\n", merge->number);
    int fd;

    if (ft_shard_path(path, merge->directory, merge->epoch, FT_SHARD_FENCE, error) < 0 ||
        (fd = ft_io_replace(path, text, length, 0600, true, error)) < 0)
        return -1;
    ft_io_close(&fd);
    return 0;
}
