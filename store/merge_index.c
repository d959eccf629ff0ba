/* Finding the entries of a parallel file's shards, and laying them over its bytes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "store/merge_parts.h"

static int by_offset(const void *left, const void *right)
{
    return FT_ORDER(((const struct ft_merge_entry *)left)->cells.offset,
                    ((const struct ft_merge_entry *)right)->cells.offset);
}

static int by_age(const void *left, const void *right)
{
    const struct ft_merge_entry *a = left;
    const struct ft_merge_entry *b = right;

    if (a->commit != b->commit)
        return FT_ORDER(a->commit, b->commit);
    return a->logical_time != b->logical_time ? FT_ORDER(a->logical_time, b->logical_time)
                                              : FT_ORDER(a->time, b->time);
}

static int out_of_memory(const struct ft_merge *merge, struct ft_error *error)
{
    return ft_error_set(error, ENOMEM, "cannot load %s", merge->directory);
}

static bool holds_commit(const struct ft_merge *merge, size_t source,
                         const struct ft_shard_header *header)
{
    if (header->epoch != merge->epoch)
        return false;
    if (source == merge->shards.count)
        return header->commit.time == merge->last.commit.time;
    if (merge->is_last)
        return header->counts.changes == merge->shards.members[source].header.counts.changes &&
               (header->flags & FT_SHARD_STOPPED) ==
                   (merge->shards.members[source].header.flags & FT_SHARD_STOPPED);
    return header->commit.number < merge->number ||
           (header->first <= merge->number && !header->fault);
}

static int open_source(const struct ft_merge *merge, size_t source, struct ft_shard_header *header,
                       struct ft_error *error)
{
    const char *path = merge->sources[source].path;
    int fd = ft_shard_open(path, header, error);

    if (fd >= 0 ? holds_commit(merge, source, header) : error->code != ENOENT)
        return fd;
    ft_io_close(&fd);
    return ft_error_set(error, ESTALE, "%s no longer holds commit %lu", path, merge->number);
}

static int add_entry(struct ft_merge *merge, size_t source, const struct ft_shard_entry *entry)
{
    if (source == merge->shards.count ? entry->commit != merge->number
                                      : entry->commit < merge->number)
        return 0;
    if (merge->count == merge->capacity) {
        size_t capacity = 2 * merge->capacity + 64;
        struct ft_merge_entry *entries = realloc(merge->entries, capacity * sizeof *entries);

        if (!entries)
            return -1;
        merge->entries = entries;
        merge->capacity = capacity;
    }
    merge->entries[merge->count++] =
        (struct ft_merge_entry){entry->cells,
                                entry->commit,
                                entry->logical_time,
                                entry->time,
                                merge->sources[source].indexed + sizeof *entry,
                                source};
    if (!entry->cells.stride) {
        merge->entries[merge->count - 1].cells.stride = entry->cells.length;
        merge->entries[merge->count - 1].position = FT_POSITION_OF_ZEROS;
    }
    return 0;
}

static int index_source(struct ft_merge *merge, size_t index, struct ft_shard_entry *entry,
                        struct ft_error *error)
{
    struct ft_merge_source *source = &merge->sources[index];
    struct ft_shard_header header;
    int fd = open_source(merge, index, &header, error);
    int result = 0;

    if (fd < 0)
        return -1;
    merge->unordered |= header.flags & FT_SHARD_UNORDERED;
    if (!source->indexed || source->first != header.first)
        source->indexed = sizeof header;
    source->first = header.first;
    /* A rank that has yet to mark the commit has written nothing since. None marks a last flush. */
    while (result == 0 && header.commit.number >= merge->number && source->indexed < header.end) {
        result = ft_shard_read_entry(fd, source->path, &header, source->indexed, entry, error);
        if (result == 0 && add_entry(merge, index, entry) < 0)
            result = out_of_memory(merge, error);
        if (result == 0)
            source->indexed += sizeof *entry + ft_cells_stored(entry->cells);
        ft_progress++;
    }
    ft_io_close(&fd);
    if (result == 0 || (!error->code && source->indexed >= header.secure))
        return 0;
    fd = open_source(merge, index, &header, error); /* a commit given up is not a corrupt one */
    ft_io_close(&fd);
    return -1;
}

int ft_merge_catch_up(struct ft_merge *merge, struct ft_error *error)
{
    struct ft_shard_entry *entry;
    size_t before = merge->count;
    int result = 0;

    if (merge->settled)
        return 0;
    entry = malloc(sizeof *entry + FT_UNDO_LONGEST);
    if (!entry)
        return out_of_memory(merge, error);
    for (size_t i = 0; result == 0 && i <= merge->shards.count; i++)
        if (merge->sources[i].path)
            result = index_source(merge, i, entry, error);
    free(entry);
    if (merge->count != before)
        qsort(merge->entries, merge->count, sizeof *merge->entries, by_offset);
    return result;
}

static size_t first_from(const struct ft_merge *merge, uint64_t offset)
{
    size_t low = 0;
    size_t high = merge->count;

    while (low < high)
        if (merge->entries[(low + high) / 2].cells.offset < offset)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low;
}

struct laying {
    const struct ft_merge *merge;
    char *buffer;
    struct ft_range range;
    struct ft_merge_entry *entries; /* those that may reach into the range, earliest first */
    uint32_t *winners;              /* for each byte, one more than its entry's place, or 0 */
    char *bytes;
};

static bool are_rivals(const struct ft_merge *merge, const struct ft_merge_entry *a,
                       const struct ft_merge_entry *b)
{
    const struct ft_shard_member *members = merge->shards.members;

    return a->commit == b->commit && a->logical_time == b->logical_time && a->source != b->source &&
           strcmp(members[a->source].header.host, members[b->source].header.host) != 0;
}

/* Returns false at a race. */
static bool lay_entry(struct laying *laying, uint32_t place)
{
    const struct ft_merge_entry *entry = &laying->entries[place];
    struct ft_cells cells = entry->cells;

    for (uint64_t cell = 0; cell < cells.count; cell++) {
        uint64_t start = cells.offset + cell * cells.stride;
        uint64_t end = ft_min(start + cells.length, laying->range.end);

        for (uint64_t at = ft_max(start, laying->range.start); at < end; at++) {
            uint64_t index = at - laying->range.start;
            uint32_t winner = laying->winners[index];
            char byte = laying->bytes[cell * cells.length + at - start];

            if (!winner) {
                laying->winners[index] = place + 1;
                laying->buffer[index] = byte;
            } else if (laying->buffer[index] != byte &&
                       are_rivals(laying->merge, &laying->entries[winner - 1], entry)) {
                return false;
            }
        }
    }
    return true;
}

static int lay_entries(struct laying *laying, size_t count, struct ft_error *error)
{
    struct ft_shard_header header;
    int result = 0;
    int fd = -1;

    for (uint32_t i = 0; result == 0 && i < count; i++) {
        const struct ft_merge_entry *entry = &laying->entries[i];
        const char *path = laying->merge->sources[entry->source].path;
        size_t length = entry->cells.length * entry->cells.count;

        if (!i || entry->source != entry[-1].source) {
            ft_io_close(&fd);
            fd = open_source(laying->merge, entry->source, &header, error);
        }
        errno = ESTALE;
        if (entry->position == FT_POSITION_OF_ZEROS)
            memset(laying->bytes, 0, length);
        if (fd < 0)
            result = -1;
        else if (entry->position != FT_POSITION_OF_ZEROS &&
                 ft_io_read(fd, laying->bytes, length, entry->position) != (ssize_t)length)
            result = ft_error_set(error, errno, "cannot read %s", path);
        else if (!lay_entry(laying, i))
            result = ft_error_set(error, FT_MERGE_RACE, "%s", ft_fault_explain(FT_FAULT_RACE));
        ft_progress += length;
    }
    ft_io_close(&fd);
    return result;
}

static size_t gather(struct laying *laying, size_t first, size_t end)
{
    const struct ft_merge *merge = laying->merge;
    size_t count = 0;

    for (const struct ft_merge_entry *entry = merge->entries + first; entry < merge->entries + end;
         entry++)
        if (entry->cells.offset + ft_cells_span(entry->cells) > laying->range.start) {
            laying->entries[count] = *entry;
            if (merge->unordered && entry->source < merge->shards.count)
                laying->entries[count].logical_time = 0;
            count++;
        }
    qsort(laying->entries, count, sizeof *laying->entries, by_age);
    return count;
}

int ft_merge_lay(struct ft_merge *merge, char *buffer, struct ft_range range, uint64_t *known,
                 struct ft_error *error)
{
    struct laying laying = {.merge = merge, .buffer = buffer, .range = range};
    size_t first;
    size_t end;
    int result;

    if (ft_merge_catch_up(merge, error) < 0)
        return -1;
    /* A flush makes the file as long as what HDF5 has allocated. */
    if (merge->is_last && *known >= merge->last.size)
        *known = range.end;
    first = first_from(merge, range.start - ft_min(range.start, FT_UNDO_LONGEST));
    end = first_from(merge, range.end);
    if (first == end)
        return 0;
    laying.entries = calloc(end - first, sizeof *laying.entries);
    laying.winners = calloc(range.end - range.start, sizeof *laying.winners);
    laying.bytes = malloc(FT_UNDO_LONGEST);
    if (laying.entries && laying.winners && laying.bytes) {
        result = (int)gather(&laying, first, end);
        if (result &&
            (lay_entries(&laying, result, error) < 0 || ft_merge_catch_up(merge, error) < 0))
            result = -1;
        while (*known >= range.start && *known < range.end && laying.winners[*known - range.start])
            ++*known;
    } else {
        result = out_of_memory(merge, error);
    }
    free(laying.entries);
    free(laying.winners);
    free(laying.bytes);
    return result;
}

int ft_merge_blocks(const struct ft_merge *merge, struct ft_blockset *blocks)
{
    for (size_t i = 0; i < merge->count; i++) {
        struct ft_cells cells = merge->entries[i].cells;

        if (ft_blockset_add(blocks,
                            (struct ft_range){cells.offset, cells.offset + ft_cells_span(cells)}))
            return -1;
    }
    return 0;
}
