#include "tools/rescue/candidates.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>

#include "common/io.h"
#include "common/path.h"
#include "common/place.h"
#include "common/sys.h"
#include "store/formats/table.h"
#include "tools/report/register.h"
#include "tools/rescue/hand_over.h"
#include "tools/rescue/history.h"
#include "tools/rescue/target.h"
#include "tools/restart/mpi_files.h"

#define MOST_LOOKED_AT 1000000

/* A protected file's folder. */
struct folder {
    const char *path, *target;
    int rank;
    size_t tree_offset;
};

struct search {
    struct ft_rescue *rescue;
    FT_LIST(, struct folder) folders;
    struct ft_map places; /* of the folders in that list, by path */

    struct ft_candidates found;
    long looked_at;
};

static void add_home(struct search *search, const struct ft_home *home)
{

    char target[PATH_MAX];
    char path[PATH_MAX];

    ft_path_parent(path, home->source);
    ft_path_parent(target, home->name);

    if (ft_map_get(&search->places, ft_key(path)))
        return;
    FT_APPEND(search->folders,
              (struct folder){ft_text(path), ft_text(target), home->rank, home->tree_offset});
    ft_map_set(&search->places, ft_key(path), search->folders.count);
}

/* The nearest one above PATH, or NULL. */
static const struct folder *folder_of(const struct search *search, const char *path)
{
    char above[PATH_MAX];
    uint64_t place = 0;

    snprintf(above, sizeof above, "%s", path);
    for (char *slash; !place && (slash = strrchr(above, '/'));) {
        *slash = '\0';
        place = ft_map_get(&search->places, ft_key(above));
    }
    return place && place <= search->folders.count ? &search->folders.items[place - 1] : NULL;
}

static enum ft_worth worth_of(const char *path)
{
    int fd = ft_sys_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    bool is_known = ft_format_of_file(fd) != NULL;

    ft_io_close(&fd);
    return is_known ? FT_WORTH_KNOWN_FORMAT : FT_WORTH_OTHER;
}

static const char *name_in_tree(const struct search *search, const struct folder *folder,
                                const char *path)
{
    const char *name = path + folder->tree_offset;
    bool has_second_name = folder->tree_offset && folder->tree_offset < strlen(folder->path) &&
                           name[0] != '.' && !search->rescue->host->keep_paths;

    return has_second_name ? name : NULL;
}

static bool is_own_file(const char *path, struct stat *status)
{
    return ft_sys_lstat(path, status) == 0 &&
           (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode)) && status->st_uid == geteuid();
}

/* A file that is not beside a protected one keeps its place in the tree. */
static const char *name_for(const struct search *search, const char *path, size_t tree_offset)
{
    const struct folder *folder = folder_of(search, path);
    const char *relative = ft_rescue_relative(search->rescue, path);

    if (folder)
        return ft_format("%s/%s", folder->target, ft_path_below(path, folder->path));
    if (!search->rescue->host->keep_paths && tree_offset > strlen(path) - strlen(relative) &&
        tree_offset < strlen(path) && path[tree_offset - 1] == '/')
        relative = path + tree_offset;
    return ft_format("%s/%s", search->rescue->target, relative);
}

/* LOGGED is the event that names the file or its folder; or NULL. A file that the job has only
 * opened for writing counts if it has changed it. */
static void consider(struct search *search, struct ft_candidate file,
                     const struct ft_logged *logged)
{
    const struct ft_manifest *host = search->rescue->host;
    const char *relative = ft_rescue_relative(search->rescue, file.path);
    const struct folder *folder = folder_of(search, file.path);
    bool is_certain = file.name || (logged && logged->event.id && ft_same(logged->path, file.path));
    struct stat status;

    if (!*relative || ft_is_mpi_file(ft_format("/%s", relative)) || strstr(file.path, "/.ftshim") ||
        ft_map_get(&search->rescue->companions_seen, ft_key(file.path)))
        return;
    if (!is_own_file(file.path, &status) ||
        (!is_certain && ft_nanoseconds(status.st_mtim) < host->began))
        return;
    ft_map_set(&search->rescue->companions_seen, ft_key(file.path), true);
    file.path = ft_text(file.path);
    file.bytes = status.st_size;
    if (ft_place_is_excluded(host->exclude, file.path)) {
        file.name = NULL;
        file.reason = "it matches FTSHIM_EXCLUDE";
    } else if (ft_nanoseconds(status.st_mtim) > ft_history_end(search->rescue)) {
        file.name = NULL;
        file.reason = "it may have been written since the job ended";
    } else if (!file.name) {
        file.name = name_for(search, file.path, logged ? logged->event.tree_offset : 0);
        file.in_tree = folder ? name_in_tree(search, folder, file.path) : NULL;
        file.rank = folder ? folder->rank : -1;
        file.rank = logged ? logged->event.rank : file.rank;
        file.worth = file.worth == FT_WORTH_OTHER ? worth_of(file.path) : file.worth;
    }
    FT_APPEND(search->found, file);
}

/* They go beside the file that refers to them, from where ft_references_link places them. */
static void add_targets(struct search *search, const struct ft_entry *entry, struct ft_texts names)
{
    FT_EACH (name, names) {
        const char *path = ft_target_resolve(entry->source, *name);
        const char *beside = ft_target_resolve(entry->destination, *name);

        if (**name == '/' || !ft_path_below(beside, search->rescue->target))
            beside = ft_format("%s/%s", search->rescue->target, ft_path_base(path));
        consider(
            search,
            (struct ft_candidate){
                .path = path, .name = beside, .rank = entry->rank, .worth = FT_WORTH_REFERRED_TO},
            NULL);
    }
}

/* PATH is a file's, or that of a folder which the job has renamed into place. */
static void consider_written(struct search *search, const char *path,
                             const struct ft_logged *logged, bool is_in_restart_point)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);

    for (FTSENT *item; tree && (item = fts_read(tree)) && ++search->looked_at < MOST_LOOKED_AT;
         ft_progress++)
        if (item->fts_info != FTS_D && item->fts_info != FTS_DP)
            consider(search,
                     (struct ft_candidate){.path = item->fts_path,
                                           .is_in_restart_point = is_in_restart_point,
                                           .worth = FT_WORTH_OTHER},
                     logged);
    if (tree)
        fts_close(tree);
}

static bool is_included(const struct ft_rescue *rescue, const char *path)
{
    char glob[PATH_MAX];

    for (const char *list = rescue->host->include; ft_list_next(&list, ",:", glob);)
        if (fnmatch(glob + (strncmp(glob, "./", 2) == 0 ? 2 : 0), ft_rescue_relative(rescue, path),
                    FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* A folder that the job has only made may have other jobs' files in it too. */
static void consider_logged(struct search *search, const struct ft_job_file *file,
                            bool only_restart_point)
{
    bool is_member = file->path && !file->is_log && !file->is_folder;
    bool is_only_made = file->is_folder && file->logged->event.kind == FT_LOGGED_FOLDER;

    if (!file->last_path || is_only_made || !(file->logged->event.flags & FT_EVENT_ON_FAST_PATH))
        return;
    if (!only_restart_point || (is_member && !is_included(search->rescue, file->last_path)))
        consider_written(search, file->last_path, file->logged, is_member);
}

struct ft_candidates ft_candidates_find(struct ft_rescue *rescue, bool only_restart_point)
{
    const struct ft_entries saved[] = {rescue->earlier, rescue->files};
    const struct ft_timeline *timeline = ft_hand_over_timeline(rescue);
    const char *host = ft_text_as_utf8(rescue->host->host);
    struct search search = {.rescue = rescue};

    FT_EACH (home, rescue->homes)
        add_home(&search, home);
    for (size_t i = 0; i < FT_COUNT(saved); i++)
        FT_EACH (entry, saved[i])
            if (ft_same(entry->host, host))
                ft_map_set(&rescue->companions_seen, ft_key(entry->source), true);
    FT_EACH (entry, rescue->files) {
        add_targets(&search, entry, entry->references);
        add_targets(&search, entry, entry->storage);
    }
    FT_EACH (file, timeline->files)
        consider_logged(&search, *file, only_restart_point);
    FT_EACH (file, rescue->host->written)
        if (!only_restart_point)
            consider_written(&search, file->source, NULL, false);
    if (timeline->has_gap)
        ft_texts_add(
            &rescue->problems,
            ft_format(
                "not all that the job wrote on %s could be logged, so some files are not known",
                host));
    if (search.looked_at >= MOST_LOOKED_AT)
        ft_texts_add(&rescue->problems,
                     ft_format("the search for companions on %s stopped after %d files", host,
                               MOST_LOOKED_AT));
    FT_CLEAR(search.folders);
    ft_map_clear(&search.places);
    return search.found;
}
