#include "tools/rescue/history.h"

#include <stdio.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/report/folders.h"
#include "tools/report/report.h"
#include "tools/rescue/records.h"
#include "tools/support/whole.h"

enum { MOST_RUNS = 1000 }; /* that are looked back through */

/* A run's name has the second at which it began, and then the fraction of that. */
static int64_t start_of(const char *folder)
{
    struct tm date = {0};
    const char *rest = strptime(ft_path_base(folder), "%Y%m%d-%H%M%S-", &date);

    return rest ? timegm(&date) * FT_SECOND + (strtol(ft_format("%.4s", rest), NULL, 16) << 14) : 0;
}

static struct ft_texts runs_of(const struct ft_rescue *rescue)
{
    struct ft_texts folders = {0};
    struct ft_error ignored;

    ft_folders_of_user(&folders, ft_folders_work_dir(rescue->folder), geteuid(), &ignored);
    return folders;
}

/* A run that was last SEEN then may have lived until its next heartbeat was due. */
static int64_t end_after(struct ft_texts folders, int64_t seen)
{
    int64_t end = seen + FT_WAIT_HEARTBEAT;

    FT_EACH (folder, folders)
        if (start_of(*folder) > seen && start_of(*folder) < end)
            end = start_of(*folder);
    return end;
}

int64_t ft_history_end(struct ft_rescue *rescue)
{
    if (!rescue->host->seen || ft_rescue_may(rescue)->ranks != FT_RANKS_GONE)
        return INT64_MAX;
    if (!rescue->history.end) {
        struct ft_texts folders = runs_of(rescue);

        rescue->history.end = end_after(folders, rescue->host->seen);
        FT_CLEAR(folders);
    }
    return rescue->history.end;
}

static bool was_left_open(const struct ft_entry *entry)
{
    bool is_closed = entry->state == FT_FILE_CLOSED || entry->own_state == FT_FILE_CLOSED;

    if (entry->included || !*entry->destination)
        return false;
    if (*entry->restart_from)
        return !ft_same(entry->restart_from, entry->destination);
    return !is_closed || entry->written_anew;
}

struct unrecovered {
    struct ft_history *history;
    int64_t began, ended;
};

static void add_if_open(const char *stem, const struct ft_record *record, void *context)
{
    const struct unrecovered *run = context;
    struct ft_segment_header header;
    struct ft_error ignored;

    if (ft_segment_find(stem, FT_VIEW_LATEST, &header, &ignored) >= 0 &&
        !(header.commit.flags & FT_COMMIT_CLOSED) && header.fault == FT_FAULT_SHARDS)
        FT_APPEND(run->history->unrecovered,
                  (struct ft_open_file){ft_text(record->path), run->began, run->ended});
}

/* Only parallel files are looked for. HDF5 marks any other as open. */
static void add_unrecovered(struct ft_rescue *rescue, const char *folder, struct ft_texts folders)
{
    struct ft_manifests hosts = ft_manifests_load(folder);

    FT_EACH (host, hosts) {
        struct unrecovered run = {&rescue->history, start_of(folder),
                                  end_after(folders, host->seen)};

        if (host->error || host->alive)
            continue;
        ft_records_each(ft_records_spanning(folder), host->host, add_if_open, &run);
        FT_EACH (state, host->states)
            if (host->local)
                ft_records_each(*state, host->host, add_if_open, &run);
    }
    ft_manifests_free(&hosts);
}

static void load(struct ft_rescue *rescue)
{
    struct ft_texts folders = runs_of(rescue);
    struct ft_error ignored;
    struct ft_run run;
    int count = 0;

    rescue->history.is_loaded = true;
    for (size_t i = folders.count; i-- > 0 && count < MOST_RUNS; ft_progress++) {
        if (strcmp(ft_path_base(folders.items[i]), ft_path_base(rescue->folder)) >= 0)
            continue;
        count++;
        if (ft_report_load(&run, folders.items[i], &ignored) < 0)
            continue;
        FT_EACH (entry, run.files) {
            if (was_left_open(entry))
                FT_APPEND(rescue->history.left_open, *entry);
            if (*entry->undone && *entry->source_fingerprint)
                FT_APPEND(rescue->history.rolled_back, *entry);
        }
        if (run.outcome == FT_RUN_RUNNING)
            add_unrecovered(rescue, folders.items[i], folders);
        ft_run_free(&run);
    }
    FT_CLEAR(folders);
}

bool ft_history_only_looks_newer(struct ft_rescue *rescue, const char *path, int64_t time)
{
    struct stat status;

    if (ft_sys_lstat(path, &status) < 0 || ft_nanoseconds(status.st_mtim) <= time)
        return false;
    if (!rescue->history.is_loaded)
        load(rescue);
    FT_EACH (old, rescue->history.rolled_back)
        if (strtoull(old->source_fingerprint, NULL, 16) == ft_publish_fingerprint_of(&status))
            return old->as_of <= time;
    return false;
}

/* A file that was saved in place is known by its fingerprint, and a copy by its digest. */
bool ft_history_left_open(struct ft_rescue *rescue, const struct ft_record *record,
                          struct ft_view *version, const struct stat *status,
                          struct ft_entry *entry)
{
    int64_t written = ft_nanoseconds(status->st_mtim);
    char digest[FT_DIGEST_SIZE] = "";
    struct stat original = *status;
    struct ft_error ignored;
    uint64_t fingerprint;

    ft_json_blank(&ft_entry_schema, entry);
    original.st_ino = record->inode;
    fingerprint = ft_publish_fingerprint_of(&original);
    if (!rescue->history.is_loaded)
        load(rescue);
    FT_EACH (old, rescue->history.left_open) {
        bool is_same = fingerprint == strtoull(old->fingerprint, NULL, 16) ||
                       fingerprint == strtoull(old->source_fingerprint, NULL, 16);

        if (!is_same && old->bytes == status->st_size && *old->xxh128 &&
            (*digest || ft_copy_whole(version, -1, record->path, digest, &ignored) == 0))
            is_same = strcmp(digest, old->xxh128) == 0;
        if (is_same) {
            *entry = *old;
            return true;
        }
    }
    FT_EACH (file, rescue->history.unrecovered)
        if (strcmp(file->path, record->path) == 0 && written >= file->from && written < file->until)
            return true;
    return false;
}
