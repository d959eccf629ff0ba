#include "store/shard_writer.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/hash.h"
#include "common/io.h"
#include "common/sys.h"

#define ENTRIES_START sizeof(struct ft_shard_header)
#define BATCH_SIZE (FT_UNDO_LONGEST + sizeof(struct ft_shard_entry))
#define MOST_SEEN (1 << 16)
#define SPARE_ROOM (4 * FT_MEBIBYTE)

/* Entries are put together one at a time, and wait in the batch for the next write. */
static struct {
    struct ft_shard_entry entry;
    char bytes[FT_UNDO_LONGEST];
    char batch[BATCH_SIZE];
    size_t batched;
} * work;

int ft_shard_write_header(struct ft_shard_writer *shard)
{
    ft_shard_seal(&shard->header);
    return ft_io_write(shard->fd, &shard->header, ENTRIES_START, 0);
}

static int write_durably(struct ft_shard_writer *shard)
{
    if (ft_shard_write_header(shard) < 0)
        return -1;
    return shard->header.flags & FT_SHARD_SPANS ? ft_sys_fsync(shard->fd) : 0;
}

/* The table is kept: making it anew at each commit leaves holes in the program's heap. */
static void forget_seen(struct ft_shard_writer *shard)
{
    if (shard->seen_count)
        memset(shard->seen, 0, shard->seen_size * sizeof *shard->seen);
    shard->seen_count = 0;
}

static uint64_t *place_of(uint64_t *table, size_t size, uint64_t key)
{
    size_t place = key >> 1;

    while (table[place % size] && table[place % size] != key)
        place++;
    return &table[place % size];
}

static void remember(struct ft_shard_writer *shard, uint64_t key)
{
    if (shard->seen_count >= shard->seen_size / 4 * 3) {
        size_t size = ft_max(64, 2 * shard->seen_size);
        uint64_t *table = size <= MOST_SEEN ? calloc(size, sizeof *table) : NULL;

        if (!table)
            return;
        for (size_t i = 0; i < shard->seen_size; i++)
            if (shard->seen[i])
                *place_of(table, size, shard->seen[i]) = shard->seen[i];
        free(shard->seen);
        shard->seen = table;
        shard->seen_size = size;
    }
    *place_of(shard->seen, shard->seen_size, key) = key;
    shard->seen_count++;
}

void ft_shard_trim(struct ft_shard_writer *shard)
{
    if (shard->allocated > shard->header.end &&
        ft_sys_ftruncate(shard->fd, (off_t)shard->header.end) == 0)
        shard->allocated = shard->header.end;
}

/* If the header cannot tell of the fault, an empty shard is refused just as well. */
void ft_shard_drop(struct ft_shard_writer *shard, enum ft_fault fault)
{
    struct ft_shard_header *header = &shard->header;

    if (ft_fault_cure(header->fault) == FT_CURE_COMMIT || ft_fault_cure(fault) == FT_CURE_NONE)
        header->fault = fault;
    header->end = header->secure = ENTRIES_START;
    shard->kept = 0;
    if (work)
        work->batched = 0;
    if (write_durably(shard) < 0)
        ft_sys_ftruncate(shard->fd, 0);
    else
        ft_shard_trim(shard);
}

int ft_shard_begin(struct ft_shard_writer *shard)
{
    struct ft_shard_header *header = &shard->header;

    header->end = header->secure = ENTRIES_START;
    shard->allocated = ft_max(shard->allocated, ENTRIES_START);
    shard->kept = header->fault ? 0 : header->commit.length;
    forget_seen(shard);
    return write_durably(shard);
}

void ft_shard_commit(struct ft_shard_writer *shard, struct ft_commit commit, bool pinned)
{
    struct ft_shard_header *header = &shard->header;
    uint64_t used = header->end;

    FT_INVARIANT("store 7", commit.number == header->commit.number + 1);
    if (!pinned || header->fault) {
        header->first = commit.number;
        header->end = ENTRIES_START;
    }
    FT_INVARIANT("store 8", !pinned || header->fault || header->end == used);
    header->secure = header->end;
    header->commit = commit;
    header->fault = FT_FAULT_NONE;
    shard->kept = commit.length;
    forget_seen(shard);
    if (write_durably(shard) < 0)
        ft_shard_drop(shard, FT_FAULT_JOURNAL_IO);
    else if (shard->allocated > 4 * used + SPARE_ROOM) /* pages are cheaper kept than freed */
        ft_shard_trim(shard);
}

void ft_shard_end(struct ft_shard_writer *shard)
{
    shard->header = (struct ft_shard_header){0};
    ft_shard_begin(shard);
    ft_shard_trim(shard);
}

static void write_batch(struct ft_shard_writer *shard)
{
    uint64_t start = shard->header.end;
    uint64_t end = start + work->batched;
    enum ft_fault fault = FT_FAULT_NONE;

    if (end > shard->limit)
        fault = FT_FAULT_LIMIT;
    else if (end > shard->allocated && shard->may_grow &&
             !shard->may_grow(shard, end - shard->allocated))
        fault = FT_FAULT_BUDGET;
    else
        shard->allocated = ft_max(shard->allocated, end);
    if (!fault && ft_io_write(shard->fd, work->batch, work->batched, start) < 0)
        fault = FT_FAULT_JOURNAL_IO;
    shard->header.end = end;
    work->batched = 0;
    if (fault)
        ft_shard_drop(shard, fault);
}

static void add_entry(struct ft_shard_writer *shard, uint64_t commit, uint64_t logical_time,
                      struct ft_cells cells)
{
    size_t size = sizeof work->entry + ft_cells_stored(cells);

    work->entry = (struct ft_shard_entry){0, commit, logical_time, ft_now(), cells};
    work->entry.checksum = ft_shard_checksum(&shard->header, &work->entry);
    if (work->batched + size > BATCH_SIZE)
        write_batch(shard);
    if (shard->header.fault)
        return;
    memcpy(work->batch + work->batched, &work->entry, size);
    work->batched += size;
}

static bool can_work(struct ft_shard_writer *shard)
{
    if (!work && !(work = calloc(1, sizeof *work)))
        ft_shard_drop(shard, FT_FAULT_JOURNAL_IO);
    return work && !shard->header.fault;
}

/* Cells that share pages are read at once, with the gaps between them. */
static bool read_cells(int fd, struct ft_cells cells)
{
    bool at_once = cells.stride - cells.length <= FT_BLOCK;

    if (at_once && ft_io_read(fd, work->bytes, ft_cells_span(cells), cells.offset) !=
                       (ssize_t)ft_cells_span(cells))
        return false;
    for (uint64_t i = at_once; i < cells.count; i++)
        if (at_once)
            memmove(work->bytes + i * cells.length, work->bytes + i * cells.stride, cells.length);
        else if (ft_io_read(fd, work->bytes + i * cells.length, cells.length,
                            cells.offset + i * cells.stride) != (ssize_t)cells.length)
            return false;
    return true;
}

/* Ranks often all write the same bytes. The later ones then add nothing that could disagree. */
static void save_piece(struct ft_shard_writer *shard, struct ft_cells cells, uint64_t logical_time,
                       const char *replacement, bool is_hole)
{
    uint64_t key = XXH3_64bits(&cells, sizeof cells) | 1;
    uint64_t commit =
        logical_time == FT_LOGICAL_TIME_LAST ? shard->header.first : shard->header.commit.number;

    if ((shard->seen && *place_of(shard->seen, shard->seen_size, key)) || !can_work(shard))
        return;
    if (is_hole)
        memset(work->bytes, 0, cells.length);
    if (!is_hole && !read_cells(shard->data_fd, cells)) {
        ft_shard_drop(shard, FT_FAULT_JOURNAL_IO);
    } else if (!replacement || memcmp(work->bytes, replacement, cells.length) != 0) {
        cells.stride =
            cells.count == 1 && ft_are_zeros(work->bytes, cells.length) ? 0 : cells.stride;
        add_entry(shard, commit, logical_time, cells);
        remember(shard, key);
    }
}

/* On a network, asking whether a long cell is a hole costs much less than reading its zeros. */
static void save_cell(struct ft_shard_writer *shard, uint64_t offset, uint64_t length,
                      uint64_t logical_time, const char *replacement)
{
    uint64_t at_risk = ft_min(length, shard->kept - offset);
    bool is_hole = at_risk >= FT_UNDO_LONGEST && ft_io_is_hole(shard->data_fd, at_risk, offset);

    for (uint64_t done = 0; done < at_risk && !shard->header.fault; done += FT_UNDO_LONGEST) {
        uint64_t part = ft_min(at_risk - done, FT_UNDO_LONGEST);

        save_piece(shard, (struct ft_cells){offset + done, part, part, 1}, logical_time,
                   replacement ? replacement + done : NULL, is_hole);
    }
}

void ft_shard_save(struct ft_shard_writer *shard, struct ft_cells cells, uint64_t logical_time,
                   const void *replacement)
{
    while (cells.count && cells.offset < shard->kept) {
        uint64_t room = ft_min(shard->kept - cells.offset, FT_UNDO_LONGEST);
        struct ft_cells piece = cells;

        piece.count = cells.count > 1 && cells.length <= room
                          ? ft_min(cells.count, (room - cells.length) / cells.stride + 1)
                          : 1;
        if (piece.count > 1)
            save_piece(shard, piece, logical_time, NULL, false);
        else
            save_cell(shard, cells.offset, cells.length, logical_time, replacement);
        cells.offset += piece.count * cells.stride;
        cells.count -= piece.count;
    }
}

void ft_shard_add_new(struct ft_shard_writer *shard, uint64_t offset, const void *bytes,
                      uint64_t length)
{
    for (uint64_t done = 0; done < length && can_work(shard); done += FT_UNDO_LONGEST) {
        uint64_t part = ft_min(length - done, FT_UNDO_LONGEST);

        memcpy(work->bytes, (const char *)bytes + done, part);
        add_entry(shard, shard->header.commit.number,
                  FT_LOGICAL_TIME_LAST - 1 - shard->header.end - work->batched,
                  (struct ft_cells){offset + done, part, part, 1});
    }
}

/* One sync covers the entries and the header, since `secure` tells a reader what may be torn. */
int ft_shard_secure(struct ft_shard_writer *shard)
{
    struct ft_shard_header *header = &shard->header;

    if (work && work->batched)
        write_batch(shard);
    if (header->end != header->secure) {
        if (!(header->flags & FT_SHARD_SPANS))
            header->secure = header->end;
        if (write_durably(shard) < 0)
            ft_shard_drop(shard, FT_FAULT_JOURNAL_IO);
        header->secure = header->end;
        if (header->flags & FT_SHARD_SPANS)
            ft_shard_write_header(shard);
    }
    return header->fault ? -1 : 0;
}
