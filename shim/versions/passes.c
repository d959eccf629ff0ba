#include "shim/versions/passes.h"

#include "common/sys.h"

/* The descriptor may have been closed unseen, and the file deleted. */
static bool is_still_named_file(struct ft_passes *passes, struct stat *status)
{
    passes->is_gone |= ft_sys_fstat(passes->fd, status) < 0 || status->st_ino != passes->inode ||
                       !status->st_nlink;
    return !passes->is_gone;
}

static bool has_replaced_most(const struct ft_passes *passes)
{
    return passes->act.old_size && 2 * passes->replaced >= passes->act.old_size;
}

uint16_t ft_passes_outcome(const struct ft_passes *passes)
{
    return (has_replaced_most(passes) ? FT_EVENT_REWROTE : 0) |
           (passes->has_failed ? FT_EVENT_CUT_SHORT : 0);
}

static void begin(struct ft_passes *passes, uint16_t flags)
{
    FT_EVENT_PATH(path);
    struct stat status;

    if (!is_still_named_file(passes, &status) || !ft_events_locate_open(path, passes->fd)) {
        passes->is_gone = true;
        return;
    }
    ft_stretch_begin(&passes->act, path, &status, flags);
    passes->has_written = passes->has_overwritten = passes->has_reached_end = false;
    passes->at_risk = passes->appends ? 0 : status.st_size;
    passes->replaced = passes->bytes_seen = 0;
    passes->saved = (struct ft_range){0};
    passes->undo = (struct ft_undo_file){.is_lost = !ft_keeping_wants(path->text)};
}

bool ft_passes_is_complete(const struct ft_passes *passes)
{
    return passes->has_reached_end && passes->act.id && (passes->act.flags & FT_EVENT_REWOUND) &&
           passes->replaced >= passes->act.old_size;
}

void ft_passes_end(struct ft_passes *passes)
{
    struct stat status;

    if (!is_still_named_file(passes, &status))
        return;
    passes->has_made_pass = true;
    ft_stretch_end(&passes->act, &status, FT_EVENT_STAYS_OPEN | ft_passes_outcome(passes),
                   passes->last_write);
    passes->has_failed = false;
}

/* A run of writes is kept in stretches that double, so it takes few copies. Scattered ones may have
 * the same bytes kept again, until that has cost as much as keeping them all. */
static void keep(struct ft_passes *passes, struct ft_range range)
{
    struct ft_range *saved = &passes->saved;
    bool goes_on = range.start >= saved->start && range.start <= saved->end && saved->end;
    struct ft_range wanted = {goes_on ? saved->end : range.start / FT_BLOCK * FT_BLOCK, range.end};
    struct stat status;

    if ((goes_on && range.end <= saved->end) || !is_still_named_file(passes, &status))
        return;
    if (goes_on)
        wanted.end = ft_max(wanted.end, 2 * saved->end - saved->start);
    wanted.end = ft_min((wanted.end + FT_BLOCK - 1) / FT_BLOCK * FT_BLOCK, passes->at_risk);
    if (!goes_on && passes->undo.end > passes->at_risk)
        wanted = (struct ft_range){0, passes->at_risk};
    ft_keeping_add_range(passes->act.id, &passes->undo, passes->fd, &status, wanted);
    *saved = (struct ft_range){goes_on ? saved->start : wanted.start, wanted.end};
    if (!passes->has_overwritten)
        ft_stretch_overwrite(&passes->act);
    passes->has_overwritten = true;
}

void ft_passes_before_write(struct ft_passes *passes, struct ft_range range)
{
    bool goes_back = passes->has_written && range.start <= passes->first_offset &&
                     range.end > passes->first_offset;
    bool is_whole_pass =
        !passes->act.old_size || (passes->act.flags & FT_EVENT_FRESH) || has_replaced_most(passes);

    if (passes->act.id && goes_back && is_whole_pass)
        ft_passes_end(passes);
    if (!passes->act.id)
        begin(passes, passes->has_made_pass && goes_back ? FT_EVENT_REWOUND : 0);
    if (!passes->act.id)
        return;
    if (!passes->has_written)
        passes->first_offset = range.start;
    passes->has_written = true;
    if (range.start < passes->at_risk) {
        passes->has_reached_end = range.end == passes->act.old_size;
        range.end = ft_min(range.end, passes->at_risk);
        passes->replaced += range.end - range.start;
        keep(passes, range);
    }
    passes->last_write = ft_events_now();
}

void ft_passes_before_truncate(struct ft_passes *passes, uint64_t length)
{
    struct ft_range tail = {length, INT64_MAX};
    struct stat status;

    if (!is_still_named_file(passes, &status) || (uint64_t)status.st_size == length)
        return;
    ft_passes_before_write(passes, tail);
    if (passes->appends && length < (uint64_t)status.st_size) {
        passes->at_risk = passes->act.old_size;
        ft_passes_before_write(passes, tail);
    }
    passes->at_risk = ft_min(passes->at_risk, length);
    passes->has_written = length > 0; /* the next write is not one that goes back */
}
