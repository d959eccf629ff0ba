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
#include "tools/rescue/history.h"
#include "tools/rescue/target.h"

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

    struct ft_map known; /* the paths that have been dealt with */
    struct ft_candidates found;
    long looked_at;
};

/* PATH is below the fast path's directory. Any folder on the way may be the MPI library's. */
static bool is_not_the_programs(const char *path)
{
    static const char *const globs[] = {
        ".ftshim*",     "ompi.*.*",  "openmpi-sessions-*", "prte.*.*",        "prterun.*.*",
        "pmix.*.*",     "pmix-*",    "pmix_dstor_*",       "vader_segment.*", "sm_segment.*",
        "mpich_sh*",    "ucx_shm_*", "psm[23]_shm*",       "Intel_MPI_*",     "__KMP_*",
        "*.locktest.*", ".*.shfp.*", "*_cid-*.sm"};
    const char *slash = strchr(path, '/');

    for (size_t i = 0; i < FT_COUNT(globs); i++)
        if (fnmatch(globs[i], path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return slash && is_not_the_programs(slash + 1);
}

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

static bool is_own_regular_file(const char *path, struct stat *status)
{
    return ft_sys_lstat(path, status) == 0 && S_ISREG(status->st_mode) &&
           status->st_uid == geteuid();
}

/* A file that the job has opened for writing counts only if it has changed it. */
static void consider(struct search *search, struct ft_candidate file)
{
    const struct ft_manifest *host = search->rescue->host;
    const char *relative = ft_rescue_relative(search->rescue, file.path);
    const struct folder *folder = folder_of(search, file.path);
    bool is_referred_to = file.name;
    struct stat status;

    if (!*relative || is_not_the_programs(relative) ||
        ft_map_get(&search->known, ft_key(file.path)))
        return;
    if (!is_own_regular_file(file.path, &status))
        return;
    if (!is_referred_to && ft_nanoseconds(status.st_mtim) < host->began)
        return;
    ft_map_set(&search->known, ft_key(file.path), true);
    file.path = ft_text(file.path);
    file.bytes = status.st_size;
    if (ft_place_is_excluded(host->exclude, file.path)) {
        file.name = NULL;
        file.reason = "it matches FTSHIM_EXCLUDE";
    } else if (ft_nanoseconds(status.st_mtim) > ft_history_end(search->rescue)) {
        file.name = NULL;
        file.reason = "it may have been written since the job ended";
    } else if (!is_referred_to && !folder) {
        file.reason = "it is not beside a protected file; FTSHIM_INCLUDE would take it";
    } else if (!is_referred_to) {
        file.name = ft_format("%s/%s", folder->target, ft_path_below(file.path, folder->path));
        file.in_tree = name_in_tree(search, folder, file.path);
        file.rank = folder->rank;
        file.worth = worth_of(file.path);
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
        consider(search, (struct ft_candidate){.path = path,
                                               .name = beside,
                                               .rank = entry->rank,
                                               .worth = FT_WORTH_REFERRED_TO});
    }
}

/* PATH is a file's, or that of a folder which the job has renamed into place. */
static void consider_written(struct search *search, const char *path)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);

    for (FTSENT *item; tree && (item = fts_read(tree)) && ++search->looked_at < MOST_LOOKED_AT;
         ft_progress++)
        if (item->fts_info != FTS_D && item->fts_info != FTS_DP)
            consider(search, (struct ft_candidate){.path = item->fts_path});
    if (tree)
        fts_close(tree);
}

struct ft_candidates ft_candidates_find(struct ft_rescue *rescue)
{
    const struct ft_entries saved[] = {rescue->earlier, rescue->files};
    const char *host = ft_text_as_utf8(rescue->host->host);
    struct search search = {.rescue = rescue};
    struct ft_file_log log = ft_register_read_log(rescue->folder);

    FT_EACH (home, rescue->homes)
        add_home(&search, home);
    for (size_t i = 0; i < FT_COUNT(saved); i++)
        FT_EACH (entry, saved[i])
            if (ft_same(entry->host, host))
                ft_map_set(&search.known, ft_key(entry->source), true);
    FT_EACH (entry, rescue->files) {
        add_targets(&search, entry, entry->references);
        add_targets(&search, entry, entry->storage);
    }
    FT_EACH (path, log.written)
        consider_written(&search, *path);
    FT_EACH (file, rescue->host->written)
        consider_written(&search, file->source);
    if (log.is_full)
        ft_texts_add(&rescue->problems, ft_format("the job wrote more files on %s than its log "
                                                  "holds, so the later ones are not known",
                                                  host));
    ft_register_free_log(&log);
    if (search.looked_at >= MOST_LOOKED_AT)
        ft_texts_add(&rescue->problems,
                     ft_format("the search for companions on %s stopped after %d files", host,
                               MOST_LOOKED_AT));
    FT_CLEAR(search.folders);
    ft_map_clear(&search.places);

    ft_map_clear(&search.known);
    return search.found;
}
