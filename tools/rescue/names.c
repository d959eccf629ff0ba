#include "tools/rescue/names.h"

#include <fcntl.h>
#include <string.h>

#include "common/hash.h"
#include "common/io.h"
#include "common/path.h"
#include "tools/report/report.h"
#include "tools/rescue/pool.h"

/* A job's only host has no rival, so all its claims go in one file, as pairs of hashes. */
static void open_name_list(struct ft_rescue *rescue)
{
    const char *path = ft_format("%s/claims/roll", rescue->folder);
    struct ft_error ignored;
    uint64_t pair[2];
    long whole = 0;
    int fd;

    rescue->has_sought_name_list = true;
    if (rescue->is_only_host)
        ft_io_make_parents(path, false, &ignored);
    fd = ft_io_open_own(path, O_RDWR | (rescue->is_only_host ? O_CREAT : 0), &ignored);
    if (fd < 0 || !(rescue->name_list = fdopen(fd, "r+"))) {
        ft_io_close(&fd);
        return;
    }
    for (; fread(pair, sizeof pair, 1, rescue->name_list); whole += sizeof pair)
        ft_map_set(&rescue->names, pair[0], pair[1]);
    fseek(rescue->name_list, whole, SEEK_SET);
}

/* A claim that the list does not take gets a file of its own, as with many hosts. */
static bool add_to_name_list(struct ft_rescue *rescue, const char *name_of_claim,
                             const uint64_t pair[2])
{
    if (!rescue->name_list || ferror(rescue->name_list) ||
        access(ft_format("%s/claims/%s", rescue->folder, name_of_claim), F_OK) == 0)
        return false;
    return fwrite(pair, 2 * sizeof *pair, 1, rescue->name_list) && fflush(rescue->name_list) == 0;
}

/* Other hosts claim names through the run's folder. A snapshot is one process's alone. */
static bool claim(struct ft_attempt *attempt, const char *name)
{
    struct ft_rescue *rescue = attempt->rescue;
    const struct ft_record *record = &attempt->record;
    uint64_t key = XXH3_64bits(name, strlen(name));
    uint64_t claimant = XXH3_64bits_withSeed(record->path, strlen(record->path),
                                             XXH3_64bits(record->host, strlen(record->host)));

    char name_of_claim[17];
    char holder[17];
    bool is_ours;

    if (!rescue->has_sought_name_list && !ft_rescue_may(rescue)->is_independent)
        open_name_list(rescue);
    if (ft_map_get(&rescue->names, key))
        return ft_map_get(&rescue->names, key) == claimant;
    ft_map_set(&rescue->names, key, claimant);
    snprintf(name_of_claim, sizeof name_of_claim, "%016lx", key);
    if (ft_rescue_may(rescue)->is_independent ||
        add_to_name_list(rescue, name_of_claim, (uint64_t[]){key, claimant}))
        return true;
    snprintf(holder, sizeof holder, "%016lx", claimant);
    ft_pool_unlock();
    is_ours = ft_report_claim(rescue->folder, name_of_claim, holder);
    ft_pool_lock();
    if (!is_ours)
        ft_map_set(&rescue->names, key, 0);
    return is_ours;
}

int ft_names_choose(struct ft_attempt *attempt, char *path)
{
    const struct ft_record *record = &attempt->record;
    const char *name = record->path + record->name_offset;
    const char *dot = strrchr(ft_path_base(name) + 1, '.');
    const char *mark =
        record->rank < 0 ? ft_format(".%s", record->host) : ft_format(".rank%d", record->rank);
    char variant[PATH_MAX];

    snprintf(variant, sizeof variant, "%s", name);
    for (int number = 1; !claim(attempt, variant); number++)
        if (ft_path_extend(variant, name, number > 1 ? ft_format("%s-%d", mark, number) : mark,
                           dot ? strlen(dot) : 0, &attempt->error) < 0)
            return -1;
    return ft_path_format(path, &attempt->error, "%s/%s", attempt->rescue->target, variant);
}
