#include "tools/rescue/records.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/hash.h"
#include "common/io.h"
#include "common/path.h"
#include "common/place.h"
#include "store/shard.h"
#include "tools/restart/versions.h"

struct visitor {
    const char *host;
    void (*visit)(const char *stem, const struct ft_record *record, void *context);
    void *context;
};

static void visit_if_ours(const char *stem, void *context)
{
    const struct visitor *visitor = context;
    struct ft_record record;
    struct ft_error ignored;

    if (ft_record_load(stem, &record, &ignored) == 0 && strcmp(record.host, visitor->host) == 0)
        visitor->visit(stem, &record, visitor->context);
}

void ft_records_each(const char *directory, const char *host,
                     void (*visit)(const char *stem, const struct ft_record *record, void *context),
                     void *context)
{
    ft_record_each(directory, visit_if_ours, &(struct visitor){host, visit, context});
}

const char *ft_records_mirrors(const char *folder, const char *host)
{
    const char *own = ft_format("%s/mirror/on-%s", folder, host);

    return !strchr(host, '/') && access(own, F_OK) == 0 ? own : ft_format("%s/mirror", folder);
}

void ft_records_set_mirrors_apart(const char *folder, const char *host)
{
    struct ft_error ignored;

    ft_io_make_parents(ft_format("%s/mirror/on-%s/", folder, host), true, &ignored);
}

const char *ft_records_spanning(const char *folder)
{
    return ft_format("%s/" FT_SPANNING, folder);
}

int ft_records_mirror_stem(char *stem, const char *folder, const struct ft_record *record,
                           struct ft_error *error)
{
    return ft_path_format(stem, error, "%s/%016lx", ft_records_mirrors(folder, record->host),
                          record->identity);
}

static void remove_record(const char *stem, const struct ft_record *record, void *context)
{
    (void)record;
    (void)context;
    ft_record_remove(stem);
    ft_progress++;
}

static void empty(const char *directory, const char *host)
{
    ft_records_each(directory, host, remove_record, NULL);
    ft_shards_sweep(directory);
    rmdir(directory);
}

static const char *finished_mark(const char *folder, const char *host)
{
    return ft_format("%s/%016lx." FT_SHARD_FINISHED, ft_records_spanning(folder),
                     XXH3_64bits(host, strlen(host)));
}

bool ft_records_host_has_finished(const char *folder, const char *host)
{
    return access(finished_mark(folder, host), F_OK) == 0;
}

void ft_records_clean_keeps(struct ft_texts folders, const char *spared)
{
    struct ft_error ignored;
    char parent[PATH_MAX];

    FT_EACH (folder, folders) {
        bool is_spared = spared && ft_path_below(*folder, spared);
        DIR *listing =
            !is_spared && ft_io_check_private(*folder, &ignored) == 0 ? opendir(*folder) : NULL;

        if (!listing)
            continue;
        for (const struct dirent *entry; (entry = readdir(listing)); ft_progress++)
            unlinkat(dirfd(listing), entry->d_name, 0);
        closedir(listing);
        rmdir(*folder);
        ft_path_parent(parent, *folder);
        if (ft_same(ft_path_base(parent), FT_KEPT))
            rmdir(parent);
    }
}

void ft_records_remove_mirrors(const char *folder, const char *host)
{
    empty(ft_records_mirrors(folder, host), host);
    rmdir(ft_format("%s/mirror", folder));
}

void ft_records_clean(const char *folder, const char *host, struct ft_texts directories)
{
    struct ft_error ignored;

    FT_EACH (path, directories)
        if (ft_io_check_private(*path, &ignored) == 0)
            empty(*path, host);
    ft_records_remove_mirrors(folder, host);
    if (ft_io_check_private(ft_records_spanning(folder), &ignored) == 0) {
        int mark = ft_io_open_own(finished_mark(folder, host), O_WRONLY | O_CREAT, &ignored);

        ft_io_close(&mark);
        empty(ft_records_spanning(folder), host);
    }
}
