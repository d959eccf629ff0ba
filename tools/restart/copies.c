#include "tools/restart/copies.h"

#include <dirent.h>
#include <unistd.h>

#include "common/io.h"
#include "common/path.h"
#include "tools/restart/versions.h"

#define COPIES "points"

const char *ft_copies_folder(const char *run_folder, int64_t number, int64_t hosts)
{
    return ft_format("%s/" COPIES "/%016lx-%ld", run_folder, number, hosts);
}

static struct ft_texts paths_in(const char *folder)
{
    DIR *listing = opendir(folder);
    struct ft_texts paths = {0};

    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            FT_APPEND(paths, ft_format("%s/%s", folder, entry->d_name));
    if (listing)
        closedir(listing);
    return paths;
}

static int compare_backwards(const void *left, const void *right)
{
    return strcmp(*(const char *const *)right, *(const char *const *)left);
}

struct ft_texts ft_copies_list(const char *run_folder)
{
    struct ft_texts copies = paths_in(ft_format("%s/" COPIES, run_folder));

    FT_SORT(copies, compare_backwards);
    return copies;
}

static bool is_whole(const char *copy)
{
    struct ft_texts parts = paths_in(ft_format("%s/" FT_KEPT, copy));
    const char *dash = strrchr(copy, '-');
    long logs = 0;

    FT_EACH (part, parts)
        logs += access(ft_format("%s/" FT_HOST_LOG, *part), F_OK) == 0;
    FT_CLEAR(parts);
    return logs && dash && logs == strtol(dash + 1, NULL, 10);
}

const char *ft_copies_newest(const char *run_folder)
{
    struct ft_texts copies = ft_copies_list(run_folder);
    const char *newest = NULL;

    FT_EACH (copy, copies)
        if (!newest && is_whole(*copy))
            newest = *copy;
    FT_CLEAR(copies);
    return newest;
}

/* The log goes first, so that what is left is never taken for whole. */
static void remove_part(const char *part)
{
    DIR *listing = opendir(part);

    if (!listing)
        return;
    unlinkat(dirfd(listing), FT_HOST_LOG, 0);
    for (const struct dirent *entry; (entry = readdir(listing)); ft_progress++)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(part);
}

void ft_copies_remove(const char *run_folder, const char *host, const char *spared)
{
    struct ft_texts copies = ft_copies_list(run_folder);

    FT_EACH (copy, copies) {
        struct ft_texts parts = {0};

        if (spared && strcmp(*copy, spared) == 0)
            continue;
        if (host)
            FT_APPEND(parts, ft_versions_folder(*copy, host));
        else
            parts = paths_in(ft_format("%s/" FT_KEPT, *copy));
        FT_EACH (part, parts)
            remove_part(*part);
        FT_CLEAR(parts);
        rmdir(ft_format("%s/" FT_KEPT, *copy));
        rmdir(*copy);
    }
    if (copies.count)
        rmdir(ft_format("%s/" COPIES, run_folder));
    FT_CLEAR(copies);
}
