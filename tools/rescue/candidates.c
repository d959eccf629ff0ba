#include "tools/rescue/candidates.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <sys/file.h>

#include "common/io.h"
#include "common/path.h"
#include "common/place.h"
#include "common/sys.h"
#include "store/superblock.h"
#include "tools/rescue/references.h"

#define MOST_LOOKED_AT 1000000

/* A protected file's folder. */
struct folder {
    const char *path, *target;
    int rank;
    bool is_shared;
};

struct search {
    struct ft_rescue *rescue;
    FT_LIST(, struct folder) folders;
    struct ft_map places; /* of the folders in that list, by path */
    struct ft_map stems;  /* the protected files' paths, without their endings */
    struct ft_map known;  /* the paths that have been dealt with */
    struct ft_candidates found;
    long looked_at;
};

static bool is_not_the_programs(const char *name)
{
    static const char *const globs[] = {
        ".ftshim*",     "ompi.*.*",  "openmpi-sessions-*", "prte.*.*",        "prterun.*.*",
        "pmix.*.*",     "pmix-*",    "pmix_dstor_*",       "vader_segment.*", "sm_segment.*",
        "mpich_sh*",    "ucx_shm_*", "psm[23]_shm*",       "Intel_MPI_*",     "__KMP_*",
        "*.locktest.*", ".*.shfp.*"};

    for (size_t i = 0; i < FT_COUNT(globs); i++)
        if (fnmatch(globs[i], name, 0) == 0)
            return true;
    return false;
}

/* The ranks of a live run hold a lock on its state directory. */
static bool has_another_run(const struct ft_rescue *rescue, const char *path)
{
    const char *own = ft_format(FT_STATE_PREFIX "%s", ft_path_base(rescue->folder));
    DIR *listing = opendir(path);
    bool found = false;

    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));)
        if (fnmatch(FT_STATE_PREFIX "*", entry->d_name, 0) == 0 &&
            strcmp(entry->d_name, own) != 0) {
            int fd = openat(dirfd(listing), entry->d_name,
                            O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

            found = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
            ft_io_close(&fd);
        }
    if (listing)
        closedir(listing);
    return found;
}

static bool is_shared(const struct ft_rescue *rescue, const char *path)
{
    struct stat status;

    return ft_sys_lstat(path, &status) < 0 || status.st_uid != geteuid() ||
           (status.st_mode & (S_IWOTH | S_ISVTX)) || has_another_run(rescue, path);
}

static void add_home(struct search *search, const struct ft_home *home)
{
    const char *dot = strrchr(ft_path_base(home->source) + 1, '.');
    char target[PATH_MAX];
    char path[PATH_MAX];

    ft_path_parent(path, home->source);
    ft_path_parent(target, home->name);
    ft_map_set(&search->stems,
               ft_key(ft_format("%.*s", dot ? (int)(dot - home->source) : PATH_MAX, home->source)),
               true);
    if (ft_map_get(&search->places, ft_key(path)))
        return;
    FT_APPEND(search->folders, (struct folder){ft_text(path), ft_text(target), home->rank,
                                               is_shared(search->rescue, path)});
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

static bool has_stem(const struct search *search, const char *path)
{
    for (const char *dot = ft_path_base(path); (dot = strchr(dot + 1, '.'));)
        if (ft_map_get(&search->stems, ft_key(ft_format("%.*s", (int)(dot - path), path))))
            return true;
    return false;
}

static enum ft_worth worth_of(const char *path)
{
    int fd = ft_sys_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    char start[FT_HDF5_SIGNATURE_LENGTH] = "";

    ft_io_read(fd, start, sizeof start, 0);
    ft_io_close(&fd);
    return memcmp(start, FT_HDF5_SIGNATURE, sizeof start) == 0 ? FT_WORTH_HDF5 : FT_WORTH_OTHER;
}

/* Only the user's own files count, and but for one that is referred to, only if the job changed
 * them. */
static void consider(struct search *search, struct ft_candidate file)
{
    const struct ft_manifest *host = search->rescue->host;
    const struct folder *folder;
    struct stat status;

    if (ft_sys_lstat(file.path, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() ||
        (!file.name && ft_nanoseconds(status.st_mtim) < host->began) ||
        !*ft_rescue_relative(search->rescue, file.path) ||
        is_not_the_programs(ft_path_base(file.path)) ||
        ft_map_get(&search->known, ft_key(ft_text_as_utf8(file.path))))
        return;
    ft_map_set(&search->known, ft_key(ft_text_as_utf8(file.path)), true);
    file.path = ft_text(file.path);
    file.bytes = status.st_size;
    folder = folder_of(search, file.path);
    if (ft_place_is_excluded(host->exclude, file.path)) {
        file.name = NULL;
        file.reason = "it matches FTSHIM_EXCLUDE";
    } else if (!file.name && !folder) {
        file.reason = "it is not beside a protected file; FTSHIM_INCLUDE would take it";
    } else if (!file.name && !file.reason) {
        file.name = ft_format("%s/%s", folder->target, ft_path_below(file.path, folder->path));
        file.rank = folder->rank;
        file.worth = worth_of(file.path);
    }
    FT_APPEND(search->found, file);
}

/* They go beside the file that refers to them, from where ft_references_link places them. */
static void add_targets(struct search *search, const struct ft_entry *entry, struct ft_texts names)
{
    FT_EACH (name, names) {
        const char *path = ft_references_resolve(entry->source, *name);
        const char *beside = ft_references_resolve(entry->destination, *name);

        if (**name == '/' || !ft_path_below(beside, search->rescue->target))
            beside = ft_format("%s/%s", search->rescue->target, ft_path_base(path));
        consider(search, (struct ft_candidate){.path = path,
                                               .name = beside,
                                               .rank = entry->rank,
                                               .worth = FT_WORTH_REFERRED_TO});
    }
}

static void walk(struct search *search, const struct folder *folder)
{
    FTS *tree = fts_open((char *[]){(char *)folder->path, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);

    for (FTSENT *item; tree && (item = fts_read(tree)) && ++search->looked_at < MOST_LOOKED_AT;
         ft_progress++) {
        if (item->fts_level == 0 || item->fts_info == FTS_DP)
            continue;
        if (item->fts_info != FTS_D && (!folder->is_shared || has_stem(search, item->fts_path)))
            consider(search, (struct ft_candidate){.path = item->fts_path});
        else if (item->fts_info == FTS_D &&
                 (folder->is_shared || is_not_the_programs(item->fts_name) ||
                  strcmp(item->fts_path, search->rescue->target) == 0 ||
                  ft_map_get(&search->places, ft_key(item->fts_path))))
            fts_set(tree, item, FTS_SKIP);
    }
    if (tree)
        fts_close(tree);
}

struct ft_candidates ft_candidates_find(struct ft_rescue *rescue)
{
    const struct ft_entries saved[] = {rescue->earlier, rescue->files};
    const char *host = ft_text_as_utf8(rescue->host->host);
    struct search search = {.rescue = rescue};

    FT_EACH (home, rescue->homes)
        add_home(&search, home);
    for (size_t i = 0; i < FT_COUNT(saved); i++)
        FT_EACH (entry, saved[i])
            if (entry->host == host)
                ft_map_set(&search.known, ft_key(entry->source), true);
    FT_EACH (entry, rescue->files) {
        add_targets(&search, entry, entry->references);
        add_targets(&search, entry, entry->storage);
    }
    FT_EACH (folder, search.folders)
        walk(&search, folder);
    for (int open = 1; open >= 0; open--)
        FT_EACH (file, rescue->host->written)
            if (file->open == open)
                consider(&search,
                         (struct ft_candidate){
                             .path = file->source,
                             .reason = open
                                           ? NULL
                                           : "its folder is shared; FTSHIM_INCLUDE would take it"});
    if (search.looked_at >= MOST_LOOKED_AT)
        ft_texts_add(&rescue->problems,
                     ft_format("the search for companions on %s stopped after %d files", host,
                               MOST_LOOKED_AT));
    FT_CLEAR(search.folders);
    ft_map_clear(&search.places);
    ft_map_clear(&search.stems);
    ft_map_clear(&search.known);
    return search.found;
}
