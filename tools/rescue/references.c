#include "tools/rescue/references.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/report/folders.h"
#include "tools/report/report.h"
#include "tools/rescue/dependents.h"
#include "tools/rescue/staging.h"
#include "tools/rescue/target.h"
#include "tools/restart/point.h"

/* Every note that is made here begins with one of these. */
#define NOTE "it refers to "
#define SECOND_NAME "its second name "

enum { MOST_NOTES = 5, MOST_DEPTH = 16 };

struct linker {
    const char *work_dir;
    FT_LIST(, const struct ft_entry *) saved;
    struct ft_map sources; /* to entries, by HOST:PATH and by PATH */
    struct ft_map places;  /* the entry whose file a path is, or is to be */
    struct ft_texts notes; /* for the referrer at hand */
};

static void note(struct linker *linker, const char *text)
{
    if (linker->notes.count < MOST_NOTES)
        ft_texts_add(&linker->notes, ft_format(NOTE "%s", text));
}

/* Where there are no hard links, a relative symbolic one does as well. */
static int make_link(const char *existing, const char *temporary)
{
    const char *up = "";
    size_t common = 0;

    if (ft_sys_link(existing, temporary) == 0)
        return 0;
    for (size_t i = 0; existing[i] && existing[i] == temporary[i]; i++)
        common = existing[i] == '/' ? i + 1 : common;
    for (const char *at = temporary + common; (at = strchr(at, '/')); at++)
        up = ft_format("../%s", up);
    return symlink(ft_format("%s%s", up, existing + common), temporary);
}

/* What has the name is moved aside as for any rescued file, if it is older and MAY_DISPLACE. */
static int link_as(const char *existing, const char *name, bool may_displace,
                   struct ft_error *error)
{
    struct ft_publication publication = {.name = name,
                                         .displaces =
                                             may_displace ? FT_DISPLACES_OLDER : FT_DISPLACES_NONE,
                                         .needs_its_name = true};
    struct ft_staging link = {.fd = -1};
    struct stat both[2];

    if (stat(existing, &both[0]) < 0 ||
        (stat(name, &both[1]) == 0 && both[0].st_ino == both[1].st_ino &&
         both[0].st_dev == both[1].st_dev))
        return 0;
    ft_progress++;
    if (ft_io_make_parents(name, true, error) < 0 ||
        ft_path_format(link.path, error, "%s",
                       ft_target_resolve(name, ft_format(".ftshim-%d.link", getpid()))) < 0)
        return -1;
    ft_sys_unlink(link.path);
    if (make_link(existing, link.path) < 0)
        return ft_error_set(error, errno, "cannot create %s", name);
    return ft_staging_publish(&link, &publication, error);
}

static bool give_name(struct linker *linker, const struct ft_entry *target, const char *name)
{
    struct ft_error error;

    if (link_as(target->destination, name, true, &error) == 0)
        return true;
    note(linker, ft_format("%s: %s", target->destination, error.text));
    return false;
}

/* Its first name is its base name, but a restart looks for it in its folder. Returns a note. */
static const char *name_in_tree(struct linker *linker, const struct ft_entry *entry,
                                bool may_displace)
{
    const char *name = ft_format("%s/%s", linker->work_dir, entry->in_tree);
    uint64_t holder = ft_map_get(&linker->places, ft_key(name));
    struct ft_error error;

    if (holder && holder != (uintptr_t)entry)
        return ft_format(SECOND_NAME "%s is another file's", name);
    ft_map_set(&linker->places, ft_key(name), (uintptr_t)entry);
    if (link_as(entry->destination, name, may_displace, &error) < 0 ||
        (*entry->previous &&
         link_as(entry->previous, ft_format("%s.previous", name), true, &error) < 0))
        return ft_format(SECOND_NAME "could not be given: %s", error.text);
    return ft_format(SECOND_NAME "is %s", name);
}

static bool place_targets(struct linker *linker, const struct ft_entry *entry, const char *at,
                          int depth);

static bool place(struct linker *linker, const struct ft_entry *target, const char *name, int depth)
{
    uint64_t holder = ft_map_get(&linker->places, ft_key(name));

    if (holder || !ft_path_below(name, linker->work_dir) || depth > MOST_DEPTH)
        return holder == (uintptr_t)target;
    ft_map_set(&linker->places, ft_key(name), (uintptr_t)target);
    return give_name(linker, target, name) && place_targets(linker, target, name, depth + 1);
}

static const struct ft_entry *find_target(const struct linker *linker, const struct ft_entry *entry,
                                          const char *name)
{
    const char *source = ft_target_resolve(entry->source, name);
    uint64_t found = ft_map_get(&linker->sources, ft_key(ft_format("%s:%s", entry->host, source)));

    found = found ? found : ft_map_get(&linker->sources, ft_key(source));
    if (found || name[0] == '/' || access(source, F_OK) == 0)
        return (const struct ft_entry *)found;
    FT_EACH (other, linker->saved)
        if (*other != entry && ft_target_ends_path((*other)->source, name))
            return *other;
    return NULL;
}

/* If an absolute name leads nowhere, HDF5 tries its base name beside the referrer, but not for
 * storage. */
static bool place_target(struct linker *linker, const struct ft_entry *target, const char *at,
                         const char *name, bool is_storage, int depth)
{
    if (name[0] != '/')
        return place(linker, target, ft_target_resolve(at, name), depth);
    if (ft_same(target->source, target->destination))
        return true;
    if (!is_storage && place(linker, target, ft_target_resolve(at, ft_path_base(name)), depth))
        note(linker, ft_format("%s by its absolute path; once that is gone HDF5 reads the copy "
                               "beside it, and `ftshim restore` puts it back",
                               name));
    else
        note(
            linker,
            ft_format("%s by its absolute path, so run `ftshim restore` before you read it", name));
    return true;
}

static bool place_numbered(struct linker *linker, const struct ft_entry *entry, const char *at,
                           const char *name, int depth)
{
    const char *glob = ft_target_glob(entry->source, name);
    bool placed = true;

    FT_EACH (other, linker->saved)
        if (fnmatch(glob, (*other)->source, FNM_PATHNAME) == 0)
            placed &= place_target(linker, *other, at,
                                   ft_format("%.*s%s", (int)(ft_path_base(name) - name), name,
                                             ft_path_base((*other)->source)),
                                   false, depth);
    return placed;
}

/* For ENTRY's file under the name AT. Returns whether every target that was saved is now in reach.
 */
static bool place_targets(struct linker *linker, const struct ft_entry *entry, const char *at,
                          int depth)
{
    const struct ft_texts lists[] = {entry->references, entry->storage};
    bool placed = true;

    for (int is_storage = 0; is_storage <= 1; is_storage++)
        FT_EACH (name, lists[is_storage]) {
            bool is_numbered = !is_storage && strstr(ft_path_base(*name), "%b");
            const struct ft_entry *target = is_numbered ? NULL : find_target(linker, entry, *name);

            if (is_numbered)
                placed &= place_numbered(linker, entry, at, *name, depth);
            else if (target)
                placed &= place_target(linker, target, at, *name, is_storage, depth);
            else if (!depth && access(ft_target_resolve(at, *name), F_OK) < 0)
                note(linker, ft_format("%s, which was not saved", *name));
        }
    return placed;
}

/* Where base names will not do, the referrer gets a second name in the tree that it was written in.
 */
static void link_entry(struct linker *linker, const struct ft_entry *entry,
                       struct ft_entries *changed)
{
    const char *in_tree = ft_format("%s/%s", linker->work_dir, entry->relative);
    struct ft_entry noted = *entry;

    if (!place_targets(linker, entry, entry->destination, 0))
        note(linker,
             *entry->relative && !ft_same(in_tree, entry->destination) &&
                     place(linker, entry, in_tree, 0)
                 ? ft_format("files that cannot lie where it looks for them, so read it as %s",
                             in_tree)
                 : "files that cannot lie where it looks for them, so read it after `ftshim "
                   "restore`");
    if (*entry->in_tree && (ft_entry_is_sound(entry) || entry->own_state)) {
        const char *outcome = ft_text_as_utf8(name_in_tree(linker, entry, true));

        place_targets(linker, entry, ft_format("%s/%s", linker->work_dir, entry->in_tree), 1);
        FT_APPEND(linker->notes, outcome);
    }
    noted.notes = (struct ft_texts){0};
    FT_EACH (text, entry->notes)
        if (strncmp(*text, NOTE, strlen(NOTE)) != 0 &&
            strncmp(*text, SECOND_NAME, strlen(SECOND_NAME)) != 0)
            FT_APPEND(noted.notes, *text);
    FT_EXTEND(noted.notes, linker->notes);
    FT_KEEP_LIST(noted.notes);
    FT_CLEAR(linker->notes);
    if (noted.notes.items != entry->notes.items)
        FT_APPEND(*changed, noted);
}

static bool is_saved(const struct ft_entry *entry)
{
    return *entry->destination && !entry->provisional && entry->state != FT_FILE_DAMAGED;
}

void ft_references_link(const struct ft_run *run, const char *work_dir, struct ft_entries *changed)
{
    const struct ft_entries lists[] = {run->companions, run->files};
    struct linker linker = {.work_dir = work_dir};

    for (size_t i = 0; i < FT_COUNT(lists); i++)
        FT_EACH (entry, lists[i])
            if (is_saved(entry)) {
                /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
                FT_APPEND(linker.saved, entry);
                ft_map_set(&linker.sources, ft_key(ft_format("%s:%s", entry->host, entry->source)),
                           (uintptr_t)entry);
                ft_map_set(&linker.sources, ft_key(entry->source), (uintptr_t)entry);
                ft_map_set(&linker.places, ft_key(entry->destination), (uintptr_t)entry);
            }
    FT_EACH (entry, run->files)
        if (is_saved(entry) && (entry->references.count || entry->storage.count || *entry->in_tree))
            link_entry(&linker, entry, changed);
    FT_EACH (entry, run->companions)
        if (*entry->in_tree)
            name_in_tree(&linker, entry, false);
    FT_CLEAR(linker.saved);
    ft_map_clear(&linker.sources);
    ft_map_clear(&linker.places);
}

/* It frees NEWS. */
static void store(struct ft_run *run, const char *folder, struct ft_run *news)
{
    struct ft_error ignored;
    struct ft_run stored;

    if (news->files.count && ft_report_merge(&stored, folder, NULL, news, &ignored) == 0) {
        ft_run_free(run);
        *run = stored;
    }
    ft_run_free(news);
}

void ft_references_settle(struct ft_run *run, const char *folder)
{
    struct ft_run news = {0};

    ft_dependents_judge(run->files, &news.files);
    store(run, folder, &news);
    ft_references_link(run, ft_folders_work_dir(folder), &news.files);
    store(run, folder, &news);
}

int ft_references_add_restart_point(struct ft_run *run, const char *folder)
{
    struct ft_run news = {0};
    struct ft_error ignored;
    int result = ft_report_load(run, folder, &ignored);

    if (result < 0 || run->outcome != FT_RUN_FAILED)
        return result;
    ft_point_find(run, folder, &news);
    if (news.restart_point || run->restart_point || news.being_written.count) {
        ft_run_free(run);
        result = ft_report_merge(run, folder, NULL, &news, &ignored);
    }
    ft_run_free(&news);
    return result;
}

void ft_references_take_posts(const char *folder)
{
    struct ft_error ignored;
    struct ft_run run;

    if (!ft_report_has_posts(folder) ||
        ft_report_merge(&run, folder, NULL, &(struct ft_run){0}, &ignored) < 0)
        return;
    ft_references_settle(&run, folder);
    ft_run_free(&run);
}
