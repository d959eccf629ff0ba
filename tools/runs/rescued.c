#include "tools/runs/rescued.h"

#include <string.h>

#include "store/publish.h"
#include "tools/report/folders.h"
#include "tools/report/manifest.h"
#include "tools/report/report.h"

static const char *caution_for(const struct ft_entry *entry)
{
    const char *text = ft_file_state_words[entry->state];

    if (entry->state == FT_FILE_ROLLED_BACK)
        text = ft_format("%s, as of %s", text, ft_json_time(entry->as_of));
    if (*entry->reason)
        text = ft_format("%s: %s", text, entry->reason);
    if (*entry->previous && ft_same(entry->restart_from, entry->previous))
        text =
            ft_format("%s; it was being written anew, so restart from %s", text, entry->previous);
    if (*entry->may_lack)
        text = ft_format("%s; it may lack %s", text, entry->may_lack);
    FT_EACH (note, entry->notes)
        text = ft_format("%s; %s", text, *note);
    return ft_entry_is_sound(entry) && ft_same(text, ft_file_state_words[entry->state]) ? NULL
                                                                                        : text;
}

static void take(struct ft_rescued *found, const struct ft_entry *entry, const struct stat *status)
{
    found->digest = entry->bytes == status->st_size ? entry->xxh128 : "";
    if (!*found->digest &&
        ft_publish_fingerprint(entry->destination) != strtoull(entry->fingerprint, NULL, 16))
        return;
    found->state = ft_file_state_words[entry->state];
    found->caution = caution_for(entry);
}

static bool is_protected_in(const char *folder, const char *path)
{
    struct ft_manifests hosts = ft_manifests_load(folder);
    bool listed = false;

    FT_EACH (host, hosts)
        FT_EACH (file, host->protected)
            listed |= host->alive && !host->local && ft_same(file->source, path);
    ft_manifests_free(&hosts);
    return listed;
}

/* A run that began later, and before the file's last change, may rightly have changed it. */
static bool find_in(struct ft_rescued *found, const char *directory, const char *path,
                    const struct stat *status)
{
    int64_t changed = ft_nanoseconds(status->st_mtim);
    struct ft_texts folders = {0};
    struct ft_error ignored;
    bool settled = false;
    struct ft_run run;

    ft_folders_of_user(&folders, directory, status->st_uid, &ignored);
    for (size_t i = folders.count; !settled && i-- > 0; ft_run_free(&run)) {
        ft_report_load(&run, folders.items[i], &ignored);
        found->is_in_live_run |=
            run.outcome == FT_RUN_RUNNING && is_protected_in(folders.items[i], path);
        FT_EACH (entry, run.files) {
            const struct ft_entry *own =
                entry->as_found && !ft_same(entry->destination, path) ? entry->as_found : entry;

            if (ft_same(own->destination, path))
                take(found, own, status);
            settled |= ft_same(own->destination, path);
        }
        settled |= run.started && run.started <= changed &&
                   (!run.ended || run.ended + FT_SECOND >= changed) && run.outcome != FT_RUN_FAILED;
    }
    FT_CLEAR(folders);
    return settled;
}

struct ft_rescued ft_rescued_find(const char *path, const struct stat *status)
{
    struct ft_rescued found = {.digest = ""};
    char directory[PATH_MAX];

    path = realpath(path, directory) ? ft_text(directory) : NULL;
    for (char *slash; path && (slash = strrchr(directory, '/'));) {
        *slash = '\0';
        if (find_in(&found, *directory ? directory : "/", path, status))
            break;
    }
    return found;
}
