#include "tools/report/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "common/io.h"
#include "common/path.h"
#include "common/place.h"

#define POINTER ".elsewhere" /* ends the name of a file that has the path of a run's folder */

enum { MOST_NAMES = 8 }; /* for one user's folder, since others could take some */

static const char *name_for(uid_t user, int number)
{
    return number == 0 ? FT_RUNS
                       : ft_format(number == 1 ? FT_RUNS ".%u" : FT_RUNS ".%u-%d", user, number);
}

static const char *path_in(const char *directory, const char *name)
{
    return ft_format("%s/%s", directory[1] ? directory : "", name);
}

static uid_t owner_of(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 ? status.st_uid : (uid_t)-1;
}

const char *ft_folders_make_own(const char *work_dir, struct ft_error *error)
{
    for (int number = 0; number < MOST_NAMES; number++) {
        const char *path = path_in(work_dir, name_for(geteuid(), number));
        bool is_new = mkdir(path, 0755) == 0;

        if (!is_new && errno != EEXIST) {
            ft_error_set(error, errno, "cannot create %s", path);
            return NULL;
        }
        /* Where owners are mapped, the first was this user's after all. */
        if (is_new && number && owner_of(path) == owner_of(path_in(work_dir, FT_RUNS)) &&
            rmdir(path) == 0)
            return FT_RUNS;
        if (is_new || owner_of(path) == geteuid())
            return name_for(geteuid(), number);
    }
    ft_error_set(error, 0, "other users own every name that %s could have",
                 path_in(work_dir, FT_RUNS));
    return NULL;
}

const char *ft_folders_work_dir(const char *folder)
{
    char work_dir[PATH_MAX];
    char runs[PATH_MAX];

    ft_path_parent(runs, folder);
    ft_path_parent(work_dir, runs);
    return ft_text(work_dir);
}

/* A symbolic link would collide with the folder itself when a script copies everything back. */
void ft_folders_point_to(const char *folder, const char *directory)
{
    struct ft_error ignored;
    const char *runs = ft_folders_make_own(directory, &ignored);

    if (runs)
        ft_io_save(ft_format("%s/%s" POINTER, path_in(directory, runs), ft_path_base(folder)),
                   folder, &ignored);
}

static bool is_pointer(const char *name)
{
    return fnmatch("*" POINTER, name, 0) == 0;
}

/* USER is -1 for any. Another user's link or pointer could make this one's files be published
 * there. */
static int add_runs(struct ft_texts *folders, const char *runs, uid_t user, struct ft_error *error)
{
    char folder[PATH_MAX];
    struct stat status;
    DIR *listing;

    if (lstat(runs, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid != geteuid())
        return 0;
    listing = opendir(runs);
    if (!listing)
        return errno == ENOENT ? 0 : ft_error_set(error, errno, "cannot read %s", runs);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *path = path_in(runs, entry->d_name);

        if (entry->d_name[0] == '.' || (user != (uid_t)-1 && owner_of(path) != user))
            continue;
        if (!is_pointer(path) && entry->d_type != DT_REG)
            FT_APPEND(*folders, path);
        else if (is_pointer(path) && owner_of(path) == geteuid() &&
                 ft_io_read_text(path, folder, sizeof folder) && access(folder, F_OK) == 0)
            FT_APPEND(*folders, ft_text(folder));
    }
    closedir(listing);
    return 0;
}

static int compare_runs(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    int order = strcmp(ft_path_base(a), ft_path_base(b));

    return order ? order : strcmp(a, b);
}

static void put_in_order(struct ft_texts *folders, size_t first)
{
    size_t kept = first;

    if (folders->count > first)
        qsort(folders->items + first, folders->count - first, sizeof *folders->items, compare_runs);
    for (size_t i = first; i < folders->count; i++)
        if (kept == first || !ft_same(folders->items[i], folders->items[kept - 1]))
            folders->items[kept++] = folders->items[i];
    folders->count = kept;
}

static int resolve(char *path, const char *work_dir, struct ft_error *error)
{
    struct stat status;

    if (!realpath(work_dir, path) || stat(path, &status) < 0 ||
        (errno = ENOTDIR, !S_ISDIR(status.st_mode)))
        return ft_error_set(error, errno, "cannot use %s", work_dir);
    return 0;
}

int ft_folders_of_user(struct ft_texts *folders, const char *work_dir, uid_t user,
                       struct ft_error *error)
{
    size_t first = folders->count;
    bool is_apart = false;
    char path[PATH_MAX];
    int result = resolve(path, work_dir, error);

    for (int number = 1; result == 0 && number < MOST_NAMES; number++) {
        const char *runs = path_in(path, name_for(user, number));

        if (owner_of(runs) == (uid_t)-1)
            break;
        is_apart |= owner_of(runs) == user;
        result = owner_of(runs) == user ? add_runs(folders, runs, user, error) : 0;
    }
    if (result == 0 &&
        add_runs(folders, path_in(path, FT_RUNS), is_apart ? user : (uid_t)-1, error) < 0 &&
        !is_apart)
        result = -1;
    put_in_order(folders, first);
    return result;
}

int ft_folders_of_all(struct ft_texts *folders, const char *work_dir, struct ft_error *error)
{
    size_t first = folders->count;
    char path[PATH_MAX];
    DIR *listing;

    if (resolve(path, work_dir, error) < 0)
        return -1;
    listing = opendir(path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (fnmatch(FT_RUNS ".[0-9]*", entry->d_name, 0) == 0)
            add_runs(folders, path_in(path, entry->d_name), (uid_t)-1, error);
    if (listing)
        closedir(listing);
    if (add_runs(folders, path_in(path, FT_RUNS), (uid_t)-1, error) < 0 && folders->count == first)
        return -1;
    put_in_order(folders, first);
    return 0;
}
