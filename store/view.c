#include "store/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/record.h"

static int compare_entries(const void *left, const void *right)
{
    uint64_t a = ((const struct ft_view_entry *)left)->offset;
    uint64_t b = ((const struct ft_view_entry *)right)->offset;

    return (a > b) - (a < b);
}

static int add_entry(struct ft_view *view, const struct ft_undo *undo, struct ft_error *error)
{
    if (view->entry_count == view->entry_capacity) {
        size_t capacity = 2 * view->entry_capacity + 64;
        struct ft_view_entry *entries = realloc(view->entries, capacity * sizeof *entries);

        if (!entries)
            return ft_error_set(error, ENOMEM, "cannot load %s", view->segment_path);
        view->entries = entries;
        view->entry_capacity = capacity;
    }
    view->entries[view->entry_count++] = (struct ft_view_entry){
        undo->offset, undo->length,
        undo->is_zeros ? FT_POSITION_OF_ZEROS : view->indexed + sizeof *undo};
    view->indexed += sizeof *undo + ft_undo_stored(undo);
    ft_progress++;
    return 0;
}

static int read_header(struct ft_view *view, struct ft_segment_header *now, struct ft_error *error)
{
    /* Taking the lock again makes an NFS client drop what it has cached of the segment. */
    ft_sys_flock(view->segment_fd, LOCK_SH | LOCK_NB);
    if (ft_segment_read(view->segment_fd, view->segment_path, now, error) < 0)
        return -1;
    if (now->fault || now->epoch != view->header.epoch ||
        now->commit.number != view->header.commit.number)
        return ft_error_set(error, ESTALE, "%s no longer holds commit %lu", view->segment_path,
                            view->header.commit.number);
    return 0;
}

/* Checks and indexes the entries that have appeared since the last call. */
static int catch_up(struct ft_view *view, struct ft_error *error)
{
    struct ft_segment_header now;
    struct ft_undo *undo;
    int result = 0;

    if (read_header(view, &now, error) < 0)
        return -1;
    if (view->indexed >= now.end)
        return 0;
    undo = malloc(sizeof *undo + FT_UNDO_LONGEST);
    if (!undo)
        return ft_error_set(error, ENOMEM, "cannot load %s", view->segment_path);
    while (result == 0 && view->indexed < now.end) {
        result = ft_undo_read(view->segment_fd, view->segment_path, &now, view->indexed, undo, true,
                              error);
        if (result == 0)
            result = add_entry(view, undo, error);
    }
    free(undo);
    if (result < 0) {
        read_header(view, &now, error); /* a commit given up is not a corrupt one */
        return -1;
    }
    qsort(view->entries, view->entry_count, sizeof *view->entries, compare_entries);
    return 0;
}

static size_t first_entry_after(const struct ft_view *view, uint64_t offset)
{
    size_t low = 0;
    size_t high = view->entry_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (view->entries[middle].offset + view->entries[middle].length <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns how many entries it laid over BUFFER. *KNOWN is how far BUFFER is filled with no gap. */
static int undo_into(struct ft_view *view, char *buffer, struct ft_range range, uint64_t *known,
                     struct ft_error *error)
{
    struct ft_segment_header now;
    int used = 0;

    if (catch_up(view, error) < 0)
        return -1;
    for (size_t i = first_entry_after(view, range.start);
         i < view->entry_count && view->entries[i].offset < range.end; i++, used++) {
        const struct ft_view_entry *entry = &view->entries[i];
        uint64_t start = ft_max(entry->offset, range.start);
        uint64_t length = ft_min(entry->offset + entry->length, range.end) - start;

        errno = ESTALE;
        if (entry->position == FT_POSITION_OF_ZEROS)
            memset(buffer + (start - range.start), 0, length);
        else if (ft_io_read(view->segment_fd, buffer + (start - range.start), length,
                            entry->position + (start - entry->offset)) != (ssize_t)length)
            return ft_error_set(error, errno, "cannot read %s", view->segment_path);
        if (start <= *known)
            *known = ft_max(*known, start + length);
    }
    return used && read_header(view, &now, error) < 0 ? -1 : used;
}

static void lay_over(uint8_t *buffer, struct ft_range range, const struct ft_patch *patch)
{
    uint64_t start = ft_max(range.start, patch->offset);
    uint64_t end = ft_min(range.end, patch->offset + patch->length);

    if (start < end)
        memcpy(buffer + (start - range.start), patch->bytes + (start - patch->offset), end - start);
}

int ft_view_read(struct ft_view *view, void *buffer, struct ft_range range, struct ft_error *error)
{
    uint64_t length = range.end - range.start;
    int fd = view->is_previous ? view->previous_fd : view->data_fd;
    bool hole = ft_io_is_hole(fd, length, range.start);
    ssize_t count = hole ? 0 : ft_io_read(fd, buffer, length, range.start);
    uint64_t known = hole ? range.end : range.start + count;
    int undone = 0;

    if (view->is_cancelled && *view->is_cancelled)
        return ft_error_set(error, ECANCELED, "it is no longer wanted");

    if (count < 0)
        return ft_error_set(error, errno, "cannot read the file");
    memset((char *)buffer + count, 0, length - count);
    if (view->is_previous)
        undone = 0;
    else if (view->merge)
        undone = ft_merge_lay(view->merge, buffer, range, &known, error);
    else if (view->segment_fd >= 0)
        undone = undo_into(view, buffer, range, &known, error);
    if (undone < 0)
        return -1;
    if (known < range.end)
        return ft_error_set(error, 0, "something else has cut the file short, at byte %lu", known);
    lay_over(buffer, range, &view->corrections.unmark);
    lay_over(buffer, range, &view->corrections.repair);
    ft_progress += length;
    return hole && !undone;
}

struct search {
    struct ft_view *view;
    struct ft_error *error;
};

static ssize_t read_for_search(void *source, void *buffer, size_t length, uint64_t offset)
{
    struct search *search = source;
    struct ft_range range = {offset, offset + length};

    return ft_view_read(search->view, buffer, range, search->error) < 0 ? -1 : (ssize_t)length;
}

static int find_corrections(struct ft_view *view, bool needs_repair, struct ft_error *error)
{
    struct ft_bytes bytes = {read_for_search, &(struct search){view, error}, view->length};
    struct ft_corrections corrections = {0};

    if (ft_format_recognise(bytes, &view->format) < 0)
        return -1;
    if (view->format && view->format->correct &&
        view->format->correct(bytes, needs_repair, &corrections) < 0)
        return -1;
    view->corrections = corrections;
    return 0;
}

int ft_view_open_as_found(struct ft_view *view, int data_fd, struct ft_error *error)
{
    struct stat status;

    *view = (struct ft_view){.data_fd = data_fd, .segment_fd = -1};
    if (ft_sys_fstat(data_fd, &status) < 0)
        return ft_error_set(error, errno, "cannot examine the file");
    view->length = status.st_size;
    return find_corrections(view, false, error);
}

static int pin(struct ft_view *view, const char *stem, uint64_t before, struct ft_error *error)
{
    int index = ft_segment_find(stem, before, &view->header, error);

    if (index < 0 || ft_segment_path(view->segment_path, stem, index, error) < 0)
        return -1;
    view->segment_fd = ft_io_open_own(view->segment_path, O_RDONLY, error);
    if (view->segment_fd < 0)
        return -1;
    if (ft_sys_flock(view->segment_fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return ft_error_set(error, EWOULDBLOCK, "cannot pin %s", view->segment_path);
    if (ft_segment_read(view->segment_fd, view->segment_path, &view->header, error) < 0)
        return -1;
    if (view->header.fault == FT_FAULT_RETIRED || view->header.commit.number >= before)
        return ft_error_set(error, ESTALE, "cannot pin %s", view->segment_path);
    return 0;
}

static bool open_previous(struct ft_view *view, const char *stem)
{
    struct ft_error ignored;
    char path[PATH_MAX];
    struct stat status;

    view->previous_fd = ft_record_previous(path, stem, &ignored) < 0
                            ? -1
                            : ft_io_open_own(path, O_RDONLY, &ignored);
    view->is_previous = view->previous_fd >= 0 && ft_sys_fstat(view->previous_fd, &status) == 0;
    if (!view->is_previous) {
        ft_io_close(&view->previous_fd);
        ft_merge_close(view->merge);
        view->merge = NULL;
        return false;
    }
    view->header.fault = FT_FAULT_NONE;
    view->header.commit = (struct ft_commit){view->header.commit.number, status.st_size,
                                             ft_nanoseconds(status.st_mtim), FT_AUTHOR_PROGRAM, 0};
    view->length = status.st_size;
    return true;
}

static int open_once(struct ft_view *view, const char *stem, int data_fd, uint64_t before,
                     struct ft_error *error)
{
    struct ft_segment_header header;

    *view = (struct ft_view){.data_fd = data_fd, .segment_fd = -1, .indexed = sizeof header};
    if (pin(view, stem, before, error) < 0)
        return -1;
    if (view->header.fault == FT_FAULT_SHARDS) {
        char directory[PATH_MAX];

        ft_path_parent(directory, stem);
        if (ft_merge_open(&view->merge, directory, before, &view->header, error) < 0)
            return -1;
    }
    if (view->header.fault == FT_FAULT_RECREATED && open_previous(view, stem))
        return find_corrections(view, false, error);
    header = view->header;
    if (header.fault && !view->merge) {
        ft_view_close(view);
        if (ft_view_open_as_found(view, data_fd, error) < 0)
            return -1;
        view->header = header;
        return 0;
    }
    view->length = header.commit.length;
    if (!view->merge && catch_up(view, error) < 0)
        return -1;
    return find_corrections(view, !(header.commit.flags & FT_COMMIT_CLOSED), error);
}

int ft_view_open(struct ft_view *view, const char *stem, int data_fd, uint64_t before,
                 struct ft_error *error)
{
    /* A live owner can commit, or replace a segment, between any two steps of an attempt. */
    for (int attempt = 0;; attempt++) {
        bool passing;

        if (open_once(view, stem, data_fd, before, error) == 0)
            return 0;
        ft_view_close(view);
        passing = error->code == ESTALE || error->code == EWOULDBLOCK;
        if (attempt >= (passing ? 200 : 3) || (!passing && error->code != ENOENT))
            return -1;
        ft_sleep(attempt * FT_MILLISECOND / 20);
    }
}

int ft_view_go_back(struct ft_view *view, struct ft_commit commit, struct ft_error *error)
{
    view->header.commit = commit;
    view->length = commit.length;
    view->corrections = (struct ft_corrections){0};
    return ft_merge_go_back(view->merge, commit.number, error) < 0
               ? -1
               : find_corrections(view, true, error);
}

static int add_patch(struct ft_blockset *blocks, const struct ft_patch *patch)
{
    if (!patch->length)
        return 0;
    return ft_blockset_add(blocks, (struct ft_range){patch->offset, patch->offset + patch->length});
}

/* The mark counts even where the commit has none set, since the file may have it by now. */
int ft_view_add_corrected(const struct ft_view *view, struct ft_blockset *blocks)
{
    const struct ft_corrections *corrections = &view->corrections;
    uint64_t mark = corrections->mark_offset;

    if (corrections->mark_length && ft_blockset_add(blocks, (struct ft_range){mark, mark + 1}) < 0)
        return -1;
    return add_patch(blocks, &corrections->repair);
}

int ft_view_differences(const struct ft_view *view, struct ft_blockset *blocks)
{
    if (view->is_previous)
        return ft_blockset_add(blocks, (struct ft_range){0, view->length});
    if (view->merge && ft_merge_blocks(view->merge, blocks) < 0)
        return -1;

    for (size_t i = 0; i < view->entry_count; i++) {
        const struct ft_view_entry *entry = &view->entries[i];

        if (ft_blockset_add(blocks,
                            (struct ft_range){entry->offset, entry->offset + entry->length}))
            return -1;
    }
    return ft_view_add_corrected(view, blocks);
}

bool ft_view_differs(struct ft_view *view)
{
    char *then = malloc(2 * FT_UNDO_LONGEST);
    struct ft_blockset blocks = {0};
    struct ft_range run = {0};
    struct ft_error ignored;
    struct stat status;
    bool differs = !then || ft_sys_fstat(view->data_fd, &status) < 0 ||
                   (uint64_t)status.st_size != view->length ||
                   ft_view_differences(view, &blocks) < 0;

    while (!differs && ft_blockset_next(&blocks, FT_UNDO_LONGEST, &run) &&
           run.start < view->length) {
        struct ft_range range = {run.start, ft_min(run.end, view->length)};
        uint64_t length = range.end - range.start;
        uint64_t mark = view->corrections.mark_offset - range.start;
        char *now = then + FT_UNDO_LONGEST;

        differs = ft_view_read(view, then, range, &ignored) < 0 ||
                  ft_io_read(view->data_fd, now, length, range.start) != (ssize_t)length;
        if (mark < length)
            memcpy(now + mark, then + mark, ft_min(view->corrections.mark_length, length - mark));
        differs = differs || memcmp(then, now, length) != 0;
    }
    ft_blockset_free(&blocks);
    free(then);
    return differs;
}

void ft_view_close(struct ft_view *view)
{
    if (view->is_previous)
        ft_io_close(&view->previous_fd);
    view->is_previous = false;
    ft_merge_close(view->merge);
    view->merge = NULL;
    ft_io_close(&view->segment_fd);
    free(view->entries);
    view->entries = NULL;
    view->entry_count = view->entry_capacity = 0;
}
