#include "store/spinner.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/hash.h"
#include "common/io.h"
#include "common/sys.h"

#define HEADER_SIZE sizeof(struct ft_strand_header)
#define BATCH_SIZE (FT_UNDO_LONGEST + sizeof(struct ft_strand_entry))
#define MOST_SEEN (1 << 16)
#define SPARE_ROOM (4 * FT_MEBIBYTE)

/* Entries are put together one at a time, and wait in the batch for the next write. */
static struct {
    struct ft_strand_entry entry;
    char bytes[FT_UNDO_LONGEST];
    char batch[BATCH_SIZE];
    size_t batched;
} * work;

int ft_spinner_write_header(struct ft_spinner *spinner)
{
    ft_strand_seal(&spinner->header);
    return ft_io_write(spinner->fd, &spinner->header, HEADER_SIZE, 0);
}

static int write_durably(struct ft_spinner *spinner)
{
    if (ft_spinner_write_header(spinner) < 0)
        return -1;
    return spinner->header.flags & FT_STRAND_SPANS ? ft_sys_fsync(spinner->fd) : 0;
}

/* The table is kept: making it anew at each commit leaves holes in the program's heap. */
static void forget_seen(struct ft_spinner *spinner)
{
    if (spinner->seen_count)
        memset(spinner->seen, 0, spinner->seen_size * sizeof *spinner->seen);
    spinner->seen_count = 0;
}

static uint64_t *place_of(uint64_t *table, size_t size, uint64_t key)
{
    size_t place = key >> 1;

    while (table[place % size] && table[place % size] != key)
        place++;
    return &table[place % size];
}

static void remember(struct ft_spinner *spinner, uint64_t key)
{
    if (spinner->seen_count >= spinner->seen_size / 4 * 3) {
        size_t size = ft_max(64, 2 * spinner->seen_size);
        uint64_t *table = size <= MOST_SEEN ? calloc(size, sizeof *table) : NULL;

        if (!table)
            return;
        for (size_t i = 0; i < spinner->seen_size; i++)
            if (spinner->seen[i])
                *place_of(table, size, spinner->seen[i]) = spinner->seen[i];
        free(spinner->seen);
        spinner->seen = table;
        spinner->seen_size = size;
    }
    *place_of(spinner->seen, spinner->seen_size, key) = key;
    spinner->seen_count++;
}

void ft_spinner_trim(struct ft_spinner *spinner)
{
    if (spinner->allocated > spinner->header.end &&
        ft_sys_ftruncate(spinner->fd, (off_t)spinner->header.end) == 0)
        spinner->allocated = spinner->header.end;
}

/* If the header cannot tell of the fault, an empty strand is refused just as well. */
void ft_spinner_drop(struct ft_spinner *spinner, enum ft_fault fault)
{
    struct ft_strand_header *header = &spinner->header;

    if (ft_fault_cure(header->fault) == FT_CURE_COMMIT || ft_fault_cure(fault) == FT_CURE_NONE)
        header->fault = fault;
    header->end = header->secure = HEADER_SIZE;
    spinner->kept = 0;
    if (work)
        work->batched = 0;
    if (write_durably(spinner) < 0)
        ft_sys_ftruncate(spinner->fd, 0);
    else
        ft_spinner_trim(spinner);
}

int ft_spinner_begin(struct ft_spinner *spinner)
{
    struct ft_strand_header *header = &spinner->header;

    header->end = header->secure = HEADER_SIZE;
    spinner->allocated = ft_max(spinner->allocated, HEADER_SIZE);
    spinner->kept = header->fault ? 0 : header->commit.length;
    forget_seen(spinner);
    return write_durably(spinner);
}

void ft_spinner_commit(struct ft_spinner *spinner, struct ft_commit commit, bool pinned)
{
    struct ft_strand_header *header = &spinner->header;
    uint64_t used = header->end;

    FT_INVARIANT("store 7", commit.number == header->commit.number + 1);
    if (!pinned || header->fault) {
        header->first = commit.number;
        header->end = HEADER_SIZE;
    }
    FT_INVARIANT("store 8", !pinned || header->fault || header->end == used);
    header->secure = header->end;
    header->commit = commit;
    header->fault = FT_FAULT_NONE;
    spinner->kept = commit.length;
    forget_seen(spinner);
    if (write_durably(spinner) < 0)
        ft_spinner_drop(spinner, FT_FAULT_JOURNAL_IO);
    else if (spinner->allocated > 4 * used + SPARE_ROOM) /* pages are cheaper kept than freed */
        ft_spinner_trim(spinner);
}

void ft_spinner_end(struct ft_spinner *spinner)
{
    spinner->header = (struct ft_strand_header){0};
    ft_spinner_begin(spinner);
    ft_spinner_trim(spinner);
}

static void write_batch(struct ft_spinner *spinner)
{
    uint64_t start = spinner->header.end;
    uint64_t end = start + work->batched;
    enum ft_fault fault = FT_FAULT_NONE;

    if (end > spinner->limit)
        fault = FT_FAULT_LIMIT;
    else if (end > spinner->allocated && spinner->may_grow &&
             !spinner->may_grow(spinner, end - spinner->allocated))
        fault = FT_FAULT_BUDGET;
    else
        spinner->allocated = ft_max(spinner->allocated, end);
    if (!fault && ft_io_write(spinner->fd, work->batch, work->batched, start) < 0)
        fault = FT_FAULT_JOURNAL_IO;
    spinner->header.end = end;
    work->batched = 0;
    if (fault)
        ft_spinner_drop(spinner, fault);
}

static void add_entry(struct ft_spinner *spinner, uint64_t commit, uint64_t turn,
                      struct ft_cells cells)
{
    size_t size = sizeof work->entry + cells.length * cells.count;

    work->entry = (struct ft_strand_entry){0, commit, turn, ft_now(), cells};
    work->entry.checksum = ft_strand_checksum(&spinner->header, &work->entry);
    if (work->batched + size > BATCH_SIZE)
        write_batch(spinner);
    if (spinner->header.fault)
        return;
    memcpy(work->batch + work->batched, &work->entry, size);
    work->batched += size;
}

static bool can_work(struct ft_spinner *spinner)
{
    if (!work && !(work = calloc(1, sizeof *work)))
        ft_spinner_drop(spinner, FT_FAULT_JOURNAL_IO);
    return work && !spinner->header.fault;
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
static void save_piece(struct ft_spinner *spinner, struct ft_cells cells, uint64_t turn,
                       const char *replacement)
{
    uint64_t key = XXH3_64bits(&cells, sizeof cells) | 1;
    uint64_t commit = turn == FT_TURN_LAST ? spinner->header.first : spinner->header.commit.number;

    if ((spinner->seen && *place_of(spinner->seen, spinner->seen_size, key)) || !can_work(spinner))
        return;
    if (!read_cells(spinner->data_fd, cells)) {
        ft_spinner_drop(spinner, FT_FAULT_JOURNAL_IO);
    } else if (!replacement || memcmp(work->bytes, replacement, cells.length) != 0) {
        add_entry(spinner, commit, turn, cells);
        remember(spinner, key);
    }
}

static void save_cell(struct ft_spinner *spinner, uint64_t offset, uint64_t length, uint64_t turn,
                      const char *replacement)
{
    for (uint64_t done = 0; done < length && offset + done < spinner->kept;
         done += FT_UNDO_LONGEST) {
        uint64_t part =
            ft_min(ft_min(length - done, spinner->kept - offset - done), FT_UNDO_LONGEST);

        save_piece(spinner, (struct ft_cells){offset + done, part, part, 1}, turn,
                   replacement ? replacement + done : NULL);
    }
}

void ft_spinner_save(struct ft_spinner *spinner, struct ft_cells cells, uint64_t turn,
                     const void *replacement)
{
    while (cells.count && cells.offset < spinner->kept) {
        uint64_t room = ft_min(spinner->kept - cells.offset, FT_UNDO_LONGEST);
        struct ft_cells piece = cells;

        piece.count = cells.count > 1 && cells.length <= room
                          ? ft_min(cells.count, (room - cells.length) / cells.stride + 1)
                          : 1;
        if (piece.count > 1)
            save_piece(spinner, piece, turn, NULL);
        else
            save_cell(spinner, cells.offset, cells.length, turn, replacement);
        cells.offset += piece.count * cells.stride;
        cells.count -= piece.count;
    }
}

void ft_spinner_add_new(struct ft_spinner *spinner, uint64_t offset, const void *bytes,
                        uint64_t length)
{
    for (uint64_t done = 0; done < length && can_work(spinner); done += FT_UNDO_LONGEST) {
        uint64_t part = ft_min(length - done, FT_UNDO_LONGEST);

        memcpy(work->bytes, (const char *)bytes + done, part);
        add_entry(spinner, spinner->header.commit.number,
                  FT_TURN_LAST - 1 - spinner->header.end - work->batched,
                  (struct ft_cells){offset + done, part, part, 1});
    }
}

/* One sync covers the entries and the header, since `secure` tells a reader what may be torn. */
int ft_spinner_secure(struct ft_spinner *spinner)
{
    struct ft_strand_header *header = &spinner->header;

    if (work && work->batched)
        write_batch(spinner);
    if (header->end != header->secure) {
        if (!(header->flags & FT_STRAND_SPANS))
            header->secure = header->end;
        if (write_durably(spinner) < 0)
            ft_spinner_drop(spinner, FT_FAULT_JOURNAL_IO);
        header->secure = header->end;
        if (header->flags & FT_STRAND_SPANS)
            ft_spinner_write_header(spinner);
    }
    return header->fault ? -1 : 0;
}
