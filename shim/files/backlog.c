#include "shim/files/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"

bool ft_backlog_add(struct ft_backlog *backlog, uint64_t offset, const void *bytes, size_t length)
{
    struct ft_deferred *change = calloc(1, sizeof *change);

    /* Whole sectors may be for a file that is open with O_DIRECT. */
    if (!change || (length && posix_memalign((void **)&change->bytes,
                                             length % 512 ? sizeof(void *) : 4096, length) != 0)) {
        free(change);
        return false;
    }
    if (length)
        memcpy(change->bytes, bytes, length);
    change->offset = offset;
    change->length = length;
    *(backlog->first ? &backlog->last->next : &backlog->first) = change;
    backlog->last = change;
    return true;
}

void ft_backlog_remove_first(struct ft_backlog *backlog)
{
    struct ft_deferred *change = backlog->first;

    backlog->first = change->next;
    free(change->bytes);
    free(change);
}

/* Copies what two stretches of the file have in common. */
static void copy_overlap(char *to, uint64_t to_offset, size_t to_length, const char *from,
                         uint64_t from_offset, size_t from_length)
{
    uint64_t start = ft_max(to_offset, from_offset);
    uint64_t end = ft_min(to_offset + to_length, from_offset + from_length);

    if (start < end)
        memcpy(to + (start - to_offset), from + (start - from_offset), end - start);
}

void ft_backlog_overtake(struct ft_backlog *backlog, uint64_t offset, const void *bytes,
                         size_t length)
{
    for (struct ft_deferred *change = backlog->first; change; change = change->next)
        if (!change->length) {
            change->offset = length ? ft_max(change->offset, offset + length) : offset;
        } else if (length) {
            copy_overlap(change->bytes, change->offset, change->length, bytes, offset, length);
        } else if (change->offset + change->length > offset) {
            /* One that is cut off whole becomes the same truncation. */
            change->offset = ft_min(change->offset, offset);
            change->length = offset - change->offset;
        }
}

size_t ft_backlog_correct(const struct ft_backlog *backlog, uint64_t offset, char *buffer,
                          size_t length, size_t count)
{
    for (const struct ft_deferred *change = backlog->first; change; change = change->next) {
        uint64_t end = change->offset + change->length;
        size_t reach = end > offset ? ft_min(end - offset, length) : 0;

        if (reach > count) {
            memset(buffer + count, 0, reach - count);
            count = reach;
        }
        copy_overlap(buffer, offset, length, change->bytes, change->offset, change->length);
    }
    return count;
}
