/* Which of a host's files are saved, and in what order. */
#include <errno.h>
#include <string.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/rescue/attempt.h"
#include "tools/rescue/records.h"

/* What is most at risk. */
enum urgency { OPEN, OPEN_IN_PLACE, CLOSED, CLOSED_IN_PLACE };

struct item {
    const char *stem, *path, *name;
    int64_t order; /* of its choice of a name */
    enum urgency urgency;
    int64_t changed; /* 0 if it is not there */
};

struct listing {
    struct ft_rescue *rescue;
    FT_LIST(, struct item) records;
};

static void refuse(struct ft_rescue *rescue, const char *text)
{
    ft_texts_add(&rescue->problems, text);
    rescue->unfinished = true;
}

static struct item item_of(const char *stem, const struct ft_record *record)
{
    bool in_place = record->flags & FT_RECORD_IN_PLACE;
    struct ft_segment_header header;
    struct ft_error ignored;
    struct stat status;
    bool closed = ft_segment_find(stem, FT_VIEW_LATEST, &header, &ignored) >= 0 &&
                  (header.commit.flags & FT_COMMIT_CLOSED);

    return (struct item){
        ft_text(stem),
        ft_text(record->path),
        ft_text(record->path + record->name_offset),
        in_place ? -1 : record->rank,
        closed ? (in_place ? CLOSED_IN_PLACE : CLOSED) : (in_place ? OPEN_IN_PLACE : OPEN),
        ft_sys_lstat(record->path, &status) == 0 ? ft_nanoseconds(status.st_mtim) : 0};
}

static void list_record(const char *stem, void *context)
{
    struct listing *listing = context;
    struct ft_rescue *rescue = listing->rescue;
    struct ft_record record;
    struct ft_error error;
    bool in_place;

    if (ft_record_load(stem, &record, &error) < 0) {
        if (error.code != ENOENT)
            refuse(rescue, error.text);
        return;
    }
    in_place = record.flags & FT_RECORD_IN_PLACE;
    if (strcmp(record.host, rescue->host->host) == 0 &&
        !(in_place && (rescue->occasion == FT_ON_SUSPICION || rescue->occasion == FT_ON_SUCCESS)))
        FT_APPEND(listing->records, item_of(stem, &record));
}

/* Files in place keep their names, and after them the lowest rank has the first choice. */
static int compare_items(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;

    return a->order != b->order ? (a->order > b->order) - (a->order < b->order)
                                : strcmp(a->path, b->path);
}

static int compare_urgency(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;

    if (a->urgency != b->urgency)
        return (int)a->urgency - (int)b->urgency;
    return a->changed != b->changed ? (a->changed < b->changed) - (a->changed > b->changed)
                                    : compare_items(a, b);
}

/* Files that want the same name get theirs before any is saved, so that the order does not matter.
 */
static void settle_names(struct listing *listing)
{
    struct ft_attempt attempt = {.rescue = listing->rescue};
    struct ft_map wanted = {0};
    char name[PATH_MAX];

    FT_EACH (item, listing->records)
        ft_map_set(&wanted, (uintptr_t)item->name, ft_map_get(&wanted, (uintptr_t)item->name) + 1);
    FT_EACH (item, listing->records)
        if (item->changed && ft_map_get(&wanted, (uintptr_t)item->name) > 1 &&
            (item->order >= 0 || ft_path_below(item->path, listing->rescue->target)) &&
            ft_record_load(item->stem, &attempt.record, &attempt.error) == 0)
            ft_attempt_choose_name(&attempt, name);
    ft_map_clear(&wanted);
}

static bool lacks_sound_copy(struct ft_rescue *rescue, const char *source)
{
    return (!rescue->knows_present || ft_map_get(&rescue->present, ft_key(source))) &&
           !ft_entry_is_sound(ft_entries_find(rescue->files, rescue->host->host, source));
}

/* Files of one urgency. */
struct batch {
    struct ft_rescue *rescue;
    const struct item *items;
    bool are_mirrors;
};

static void save_item(struct ft_lane *lane, size_t number, void *context)
{
    const struct batch *batch = context;
    const struct item *item = &batch->items[number];
    struct ft_record record;
    struct ft_error ignored;

    if ((!batch->are_mirrors || lacks_sound_copy(batch->rescue, item->path)) &&
        ft_record_load(item->stem, &record, &ignored) == 0)
        ft_attempt_run(batch->rescue, lane, item->stem, &record);
}

static void save_listed(struct listing *listing, bool are_mirrors)
{
    struct ft_record record;
    struct ft_error error;

    if (listing->records.count)
        qsort(listing->records.items, listing->records.count, sizeof(struct item), compare_items);
    if (listing->records.count && !are_mirrors) {
        settle_names(listing);
        qsort(listing->records.items, listing->records.count, sizeof(struct item), compare_urgency);
    }
    for (size_t first = 0, end = 0; first < listing->records.count; first = end) {
        const struct item *items = listing->records.items;

        while (end < listing->records.count &&
               (are_mirrors || items[end].urgency == items[first].urgency))
            end++;
        ft_lanes_run(listing->rescue, end - first, save_item,
                     &(struct batch){listing->rescue, items + first, are_mirrors});
    }
    FT_EACH (item, listing->records)
        if (item->urgency == OPEN && !are_mirrors && listing->rescue->occasion != FT_ON_SUSPICION &&
            ft_record_load(item->stem, &record, &error) == 0)
            ft_attempt_follow_up(listing->rescue, item->stem, &record);
    FT_CLEAR(listing->records);
}

static void note_mirror(const char *stem, const struct ft_record *record, void *mirrored)
{
    struct ft_segment_header header;
    struct ft_error ignored;

    if (ft_segment_find(stem, FT_VIEW_LATEST, &header, &ignored) >= 0 && !header.fault)
        ft_map_set(mirrored, ft_key(record->path), true);
}

/* Returns whether there is such a state directory. */
static bool list_state(struct listing *listing, const char *path)
{
    struct ft_error error;

    if (ft_io_check_private(path, &error) == 0) {
        ft_record_each(path, list_record, listing);
        return true;
    }
    if (error.code != ENOENT && error.code != ENOTDIR)
        refuse(listing->rescue, error.text);
    return false;
}

void ft_rescue_states(struct ft_rescue *rescue)
{
    struct listing listing = {.rescue = rescue};
    bool found = false;

    FT_EACH (path, rescue->host->states)
        found |= list_state(&listing, *path);
    list_state(&listing, ft_records_spanning(rescue->folder));
    ft_records_each(ft_records_mirrors(rescue->folder, rescue->host->host), rescue->host->host,
                    note_mirror, &rescue->mirrored);
    /* A file with a mirror and no record is one that the program has deleted. */
    rescue->knows_present = found && !rescue->unfinished;
    FT_EACH (item, listing.records) {
        ft_map_set(&rescue->present, ft_key(item->path), true);
        if (item->order >= 0)
            FT_APPEND(rescue->homes,
                      (struct ft_home){item->path, ft_format("%s/%s", rescue->target, item->name),
                                       (int)item->order});
    }
    save_listed(&listing, false);
}

void ft_rescue_mirrors(struct ft_rescue *rescue)
{
    struct listing listing = {.rescue = rescue};

    ft_record_each(ft_records_mirrors(rescue->folder, rescue->host->host), list_record, &listing);
    save_listed(&listing, true);
}

void ft_rescue_from_afar(struct ft_rescue *rescue)
{
    struct listing listing = {.rescue = rescue};

    list_state(&listing, ft_records_spanning(rescue->folder));
    save_listed(&listing, false);
    ft_rescue_mirrors(rescue);
}

void ft_rescue_add_lost(struct ft_rescue *rescue, const struct ft_listed *file, const char *reason)
{
    struct ft_entry entry = ft_entry_new(file->rank, rescue->host->host, file->source);

    entry.reason = reason;
    if (!ft_entries_find(rescue->files, entry.host, entry.source) &&
        !ft_entries_find(rescue->earlier, entry.host, entry.source))
        FT_APPEND(rescue->files, entry);
}

void ft_rescue_withdraw(struct ft_rescue *rescue)
{
    FT_EACH (earlier, rescue->earlier) {
        struct ft_entry entry = ft_entry_new(earlier->rank, earlier->host, earlier->source);

        if (!earlier->provisional || ft_entries_find(rescue->files, entry.host, entry.source))
            continue;
        if (ft_attempt_copy_stands(earlier))
            unlink(earlier->destination);
        entry.withdrawn = true;
        FT_APPEND(rescue->files, entry);
    }
}
