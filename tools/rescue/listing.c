/* Which of a host's files are saved, and in what order. */
#include <errno.h>
#include <string.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/report/register.h"
#include "tools/rescue/act.h"
#include "tools/rescue/entry.h"
#include "tools/rescue/hand_over.h"
#include "tools/rescue/names.h"
#include "tools/rescue/pool.h"
#include "tools/rescue/previous.h"
#include "tools/rescue/records.h"
#include "tools/rescue/unrecorded.h"

/* What is most at risk. */
enum urgency { OPEN, OPEN_IN_PLACE, CLOSED, CLOSED_IN_PLACE };

struct item {
    const char *stem, *path, *name;
    int64_t order; /* of its choice of a name */
    enum urgency urgency;
    int64_t changed; /* 0 if it is not there */
    size_t tree_offset;
};

struct listing {
    struct ft_rescue *rescue;
    FT_LIST(, struct item) records;
    bool is_local; /* they are all the host's, seen from that host */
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
    enum urgency if_open = in_place ? OPEN_IN_PLACE : OPEN;
    enum urgency if_closed = in_place ? CLOSED_IN_PLACE : CLOSED;

    return (struct item){ft_text(stem),
                         ft_text(record->path),
                         ft_text(record->path + record->name_offset),
                         in_place ? -1 : record->rank,
                         closed ? if_closed : if_open,
                         ft_sys_lstat(record->path, &status) == 0 ? ft_nanoseconds(status.st_mtim)
                                                                  : 0,
                         record->tree_offset};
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
        (!in_place || ft_rescue_may(rescue)->takes_files_in_place))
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
            ft_names_choose(&attempt, name);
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

static void save_item(size_t number, void *context)
{
    const struct batch *batch = context;
    const struct item *item = &batch->items[number];
    struct ft_record record;
    struct ft_error ignored;

    if ((!batch->are_mirrors || lacks_sound_copy(batch->rescue, item->path)) &&
        ft_record_load(item->stem, &record, &ignored) == 0)
        ft_act_on_file(batch->rescue, item->stem, &record);
    if (item->urgency != OPEN &&
        !batch->are_mirrors) /* the source of an open one is mended later */
        ft_holds_release(&batch->rescue->holds, item->path);
}

static void save_of_urgency(const struct listing *listing, enum urgency urgency)
{
    const struct item *first = NULL;
    size_t count = 0;

    FT_EACH (item, listing->records)
        if (item->urgency == urgency && count++ == 0)
            first = item;
    ft_pool_run(listing->rescue, count, save_item, &(struct batch){listing->rescue, first, false});
}

static bool is_open(const struct item *item)
{
    return item->urgency == OPEN || item->urgency == OPEN_IN_PLACE;
}

static void save_versions_before(const struct listing *listing, bool of_open_files)
{
    struct ft_record record;
    struct ft_error ignored;

    FT_EACH (item, listing->records)
        if (is_open(item) == of_open_files && ft_rescue_may(listing->rescue)->changes_sources &&
            ft_record_load(item->stem, &record, &ignored) == 0)
            ft_previous_save(listing->rescue, item->stem, &record);
}

static void mend_sources(const struct listing *listing)
{
    struct ft_record record;
    struct ft_error ignored;

    FT_EACH (item, listing->records)
        if (item->urgency == OPEN && ft_rescue_may(listing->rescue)->changes_sources &&
            ft_record_load(item->stem, &record, &ignored) == 0)
            ft_act_on_source(listing->rescue, item->stem, &record);
}

static void sort(struct listing *listing, int (*compare)(const void *, const void *))
{
    if (listing->records.count)
        qsort(listing->records.items, listing->records.count, sizeof(struct item), compare);
}

static void save_restart_point(const struct listing *listing)
{
    struct ft_record record;
    struct ft_error ignored;

    FT_EACH (item, listing->records)
        if (is_open(item) && ft_record_load(item->stem, &record, &ignored) == 0)
            ft_hand_over_commit(listing->rescue, item->stem, &record);
    ft_hand_over_versions(listing->rescue);
    ft_rescue_companions(listing->rescue, true);
}

/* The next job may be starting already, so every open file is held before any is saved. */
static void save_listed(struct listing *listing)
{
    struct ft_rescue *rescue = listing->rescue;

    FT_EACH (item, listing->records)
        if (is_open(item) && ft_rescue_may(rescue)->changes_sources)
            ft_holds_take(&rescue->holds, item->path);
    sort(listing, compare_items);
    settle_names(listing);
    if (listing->is_local && ft_rescue_may(rescue)->changes_sources)
        save_restart_point(listing);
    sort(listing, compare_urgency);
    save_of_urgency(listing, OPEN);
    save_of_urgency(listing, OPEN_IN_PLACE);
    save_versions_before(listing, true);
    save_of_urgency(listing, CLOSED);
    save_of_urgency(listing, CLOSED_IN_PLACE);
    save_versions_before(listing, false);
    mend_sources(listing);
    ft_holds_release_all(&rescue->holds);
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
    struct listing listing = {.rescue = rescue, .is_local = true};
    struct ft_texts protected = ft_file_log_protected(ft_hand_over_timeline(rescue)->log);
    bool found = false;
    bool has_read_all;
    struct ft_texts unrecorded = {0};

    FT_EACH (path, rescue->host->states)
        found |= list_state(&listing, *path);
    list_state(&listing, ft_records_spanning(rescue->folder));
    ft_records_each(ft_records_mirrors(rescue->folder, rescue->host->host), rescue->host->host,
                    note_mirror, &rescue->mirrored);
    /* A file with a mirror and no record is one that the program has deleted. */
    has_read_all = !rescue->unfinished;
    rescue->knows_present = found && has_read_all;
    rescue->has_seen_host = found || rescue->log.is_found;
    FT_EACH (item, listing.records) {
        ft_map_set(&rescue->present, ft_key(item->path), true);
        if (item->order >= 0)
            FT_APPEND(rescue->homes,
                      (struct ft_home){item->path, ft_format("%s/%s", rescue->target, item->name),
                                       (int)item->order, item->tree_offset});
    }
    FT_EACH (path, protected)
        if (has_read_all && !ft_map_get(&rescue->present, ft_key(*path)))
            FT_APPEND(unrecorded, *path);
    FT_EACH (path, protected)
        ft_map_set(&rescue->companions_seen, ft_key(*path), true);
    FT_EACH (item, listing.records)
        ft_map_set(&rescue->companions_seen, ft_key(item->path), true);
    save_listed(&listing);
    if (ft_rescue_may(rescue)->changes_sources)
        ft_unrecorded_save(rescue, unrecorded);
    FT_CLEAR(unrecorded);
    FT_CLEAR(protected);
}

void ft_rescue_mirrors(struct ft_rescue *rescue)
{
    struct listing listing = {.rescue = rescue};

    ft_record_each(ft_records_mirrors(rescue->folder, rescue->host->host), list_record, &listing);
    sort(&listing, compare_items);
    ft_pool_run(rescue, listing.records.count, save_item,
                &(struct batch){rescue, listing.records.items, true});
    FT_CLEAR(listing.records);
}

void ft_rescue_from_afar(struct ft_rescue *rescue)
{
    struct listing listing = {.rescue = rescue};

    list_state(&listing, ft_records_spanning(rescue->folder));
    save_listed(&listing);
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
        if (ft_entry_copy_stands(earlier))
            unlink(earlier->destination);
        entry.withdrawn = true;
        FT_APPEND(rescue->files, entry);
    }
}
