/* Copying companions as they are, within their limits. They never displace a file. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/rescue/candidates.h"
#include "tools/rescue/judge.h"
#include "tools/rescue/point_copy.h"
#include "tools/rescue/pool.h"
#include "tools/rescue/staging.h"

static int compare_candidates(const void *left, const void *right)
{
    const struct ft_candidate *a = left;
    const struct ft_candidate *b = right;

    if (a->is_in_restart_point != b->is_in_restart_point)
        return b->is_in_restart_point - a->is_in_restart_point;
    if (a->worth != b->worth)
        return (int)a->worth - (int)b->worth;
    return a->bytes != b->bytes ? (a->bytes > b->bytes) - (a->bytes < b->bytes)
                                : strcmp(a->path, b->path);
}

/* Only an earlier copy of this run's gives way to it. */
static int copy_file(struct ft_rescue *rescue, const struct ft_candidate *file,
                     struct ft_error *error)
{
    struct ft_entry entry = ft_entry_new(file->rank, rescue->host->host, file->path);
    struct ft_publication publication = {.name = file->name, .displaces = FT_DISPLACES_NONE};
    const struct ft_entry *earlier =
        rescue->before ? ft_entries_find(rescue->before->companions, entry.host, entry.source)
                       : NULL;
    struct ft_staging copy;
    struct stat status;

    entry.basis = ft_format("%lx", ft_publish_fingerprint(file->path));
    if (earlier && ft_same(earlier->basis, entry.basis))
        return 0;
    if (earlier)
        publication.supersedes = strtoull(earlier->fingerprint, NULL, 16);
    if ((!ft_staging_link(&copy, ft_point_copy_of(rescue, file->path), &status, file->name) &&
         ft_staging_copy(&copy, file->path, &status, file->name, error) < 0) ||
        ft_staging_publish(&copy, &publication, error) < 0)
        return -1;
    ft_judge_record(&entry, ft_judge(&(struct ft_evidence){.journal = FT_JOURNAL_NOT_KEPT}));
    entry.destination = ft_text(publication.destination);
    entry.fingerprint = ft_format("%lx", publication.fingerprint);
    entry.bytes = status.st_size;
    entry.xxh128 = ft_text(copy.digest);
    entry.relative = ft_rescue_relative(rescue, file->path);
    entry.in_tree = ft_text(file->in_tree);
    FT_APPEND(rescue->companions, entry);
    return 0;
}

static bool was_told(const struct ft_rescue *rescue, const struct ft_leftover *file)
{
    if (!rescue->before)
        return false;
    FT_EACH (told, rescue->before->left_behind)
        if (ft_same(told->path, file->path) && ft_same(told->host, file->host) &&
            ft_same(told->reason, file->reason))
            return true;
    return false;
}

struct batch {
    struct ft_rescue *rescue;
    struct ft_candidate *files;
};

static void save(size_t number, void *context)
{
    const struct batch *batch = context;
    struct ft_rescue *rescue = batch->rescue;
    struct ft_candidate *file = &batch->files[number];
    int64_t limit = rescue->host->companion_limit;
    struct ft_error error;

    if (!file->name)
        return;
    if (file->worth != FT_WORTH_REFERRED_TO) {
        if (!limit || file->bytes > limit - rescue->companion_bytes) {
            file->reason = "it is past FTSHIM_COMPANION_LIMIT";
            return;
        }
        rescue->companion_bytes += file->bytes;
    }
    if (copy_file(rescue, file, &error) < 0) {
        file->reason = ft_text_as_utf8(error.text);
        rescue->unfinished |= error.code != ENOENT;
    }
}

void ft_rescue_companions(struct ft_rescue *rescue, bool only_restart_point)
{
    struct ft_candidates files = rescue->host->began
                                     ? ft_candidates_find(rescue, only_restart_point)
                                     : (struct ft_candidates){0};
    struct ft_leftovers left = {0};

    FT_SORT(files, compare_candidates);
    ft_pool_run(rescue, files.count, save, &(struct batch){rescue, files.items});
    FT_EACH (file, files)
        if (file->reason)
            FT_APPEND(left, (struct ft_leftover){ft_text_as_utf8(rescue->host->host), file->path,
                                                 ft_text(file->reason), file->bytes, NULL});
    ft_leftovers_trim(&left);
    FT_EACH (file, left)
        if (!was_told(rescue, file))
            FT_APPEND(rescue->left_behind, *file);
    FT_CLEAR(left);
    FT_CLEAR(files);
}
